/* SPDX-License-Identifier: GPL-2.0-only */
/* Random one-shot scatters, checked against the model. */
#ifndef SELFTESTS_API_RAW_H
#define SELFTESTS_API_RAW_H

#include "mix.h"

/* How a test reaches the memory of the backend that it is about. */
struct raw_runner {
	enum atomicq_backend backend;
	void *stream;
	void *(*alloc)(size_t size); /* it lasts as long as the test */
	void (*copy)(void *to, const void *from, size_t size);
	/* Calls atomicq_scatter_raw(), and waits for what that started. */
	int (*run)(const struct raw_runner *runner, const struct atomicq_raw_scatter *scatter,
		   void *scratch, size_t *scratch_size);
};

/* Each gets just the scratch that it asked for, at any alignment. Returns how many were wrong. */
unsigned int raw_check_random(const struct rig *rig, const struct raw_runner *runner,
			      unsigned int size_bits, unsigned int rounds);

#endif /* SELFTESTS_API_RAW_H */
