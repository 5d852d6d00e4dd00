/* SPDX-License-Identifier: MIT */
/*
 * What runs a device's own instructions. It shares no code with the backends. Each
 * recorder is in a library of its own, so that the command builds and runs without it.
 */
#ifndef TOOLS_RECORD_RECORDER_H
#define TOOLS_RECORD_RECORDER_H

#include <atomicq.h>

#define RECORDER_SYMBOL "atomicq_recorder"

/* An instruction or a builtin, and the op that it is held to. */
struct instruction {
	const char *name;
	enum atomicq_op op;
	enum atomicq_type type;
};

/* The device sets the last three. Bits past the type's width may be anything there. */
struct sample {
	struct atomicq_value before, operand[2];
	struct atomicq_value after, old;
	struct atomicq_value ran; /* stays 0 if the device lacks the instruction */
};

/* Each function returns NULL, or what went wrong. */
struct recorder {
	const struct instruction *instructions; /* the last has no name */
	/* @device is a CUDA device's number, or a cl_device_id. It may add to @name. */
	const char *(*open)(uintptr_t device, char *name, size_t size);
	const char *(*run)(unsigned int instruction, struct sample *samples, size_t count);
};

#endif /* TOOLS_RECORD_RECORDER_H */
