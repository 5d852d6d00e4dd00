/* SPDX-License-Identifier: GPL-2.0-only */
/* Shorthand for the calls that a test makes on the way to the one that it is about. */
#ifndef SELFTESTS_API_OBJECTS_H
#define SELFTESTS_API_OBJECTS_H

#include "selftests/common/path.h"
#include "selftests/common/process.h"
#include "values.h"

/* The caller destroys these two, or leaves them to the end of the process. */
struct atomicq_buffer *wrap(struct atomicq_device *device, void *memory, uint64_t size);
struct atomicq_queue *queue_on(struct atomicq_device *device, void *stream);

void *mapping_of(struct atomicq_buffer *buffer);
uint64_t query(struct atomicq_device *device, enum atomicq_param param);
uint64_t read_word(struct atomicq_buffer *buffer, uint64_t offset);
void write_word(struct atomicq_buffer *buffer, uint64_t offset, uint64_t value);
/* These two wait for the job. */
uint64_t old_word(struct atomicq_job *job, uint32_t atomic);
bool job_used(struct atomicq_job *job, const char *strategy);

/* Appends a single op on a u64, and returns its number. */
int word_op(struct atomicq_cmdbuf *cmdbuf, enum atomicq_op op, struct atomicq_buffer *buffer,
	    uint64_t offset, uint64_t operand);
/* A command buffer of one single op, on the first element of @buffer. */
struct atomicq_cmdbuf *one_op(struct atomicq_device *device, enum atomicq_op op,
			      enum atomicq_type type, struct atomicq_buffer *buffer,
			      uint64_t operand);

#define one_word_op(device, op, buffer, operand) one_op(device, op, ATOMICQ_U64, buffer, operand)
#define one_u32_op(device, op, buffer, operand) one_op(device, op, ATOMICQ_U32, buffer, operand)

/* Appends: for each of @count u32 indices, add 1 to that u32 of @table. */
void append_count(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *table,
		  struct atomicq_buffer *indices, uint64_t count);

/*
 * A job that takes a while: it adds @count to the first u64 of @buffer, in steps
 * that no engine can combine. The second u64 must be 0.
 */
struct atomicq_cmdbuf *slow_count(struct atomicq_device *device, struct atomicq_buffer *buffer,
				  uint64_t count);
/* A @count for some tens of milliseconds. */
uint64_t slow_enough(const struct rig *rig);

/* Opens the rig's device again, with no engine demanded. */
void rig_allow_fallback(struct rig *rig);

/* Runs @run on @count threads at once, giving each @context and its number. */
void run_threads(unsigned int count, void (*run)(void *context, unsigned int number),
		 void *context);

/* Whether @result is @error, and the library's message has @words. Says so if not. */
bool failed_with(int result, int error, const char *words);

#define EXPECT_FAILS(error, words, call) EXPECT_TRUE(failed_with(call, error, words))

#endif /* SELFTESTS_API_OBJECTS_H */
