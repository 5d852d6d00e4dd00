/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_PAIRS_H
#define SELFTESTS_PAIRS_H

#include <stdint.h>

#include <atomicq/enums.h>

#ifdef __cplusplus
extern "C" {
#endif

struct pairs_result {
	unsigned long long compared;
	unsigned long long different;
	unsigned int example; /* m << 16 | v, of a pair that differs */
};

/* Compares core's add or mul with the GPU's instruction, on all pairs of f16 or bf16. */
struct pairs_result pairs_compare(enum atomicq_op op, enum atomicq_type type);

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_PAIRS_H */
