/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The plain executor: the kernel's CPU engine, and the measure of every faster
 * path. It allocates nothing, and can stop and resume after any element.
 *
 * Its job's buffers may be changing as it runs. Results are then unspecified,
 * but it neither leaves the ranges that were checked nor does more work.
 */
#ifndef AQ_CORE_EXEC_H
#define AQ_CORE_EXEC_H

#include "command.h"
#include "system.h"

AQ_BEGIN_C

#define AQ_NO_BUDGET (~0ULL)

/* How many indices ahead scatters prefetch. Their loops are too long for a CPU to see that far. */
#define AQ_EXEC_AHEAD 16

/**
 * struct aq_exec - a job in progress
 * @outcome: what the commands so far have found
 * @retries: attempts at system scope that lost a race, and were made again
 * @job: the job
 * @next: the packet after @command
 * @scratch: for exact sums
 * @olds: where the next single atomic's old value goes
 * @command: the command in hand
 * @fetched: how many commands have been taken in hand, that one included
 * @busy: @command has been begun, and is unfinished
 * @position: the index or the byte of @command to go on from
 * @column: the element of that index's row to go on from
 * @row: that row's address, kept so that its index is read just once
 */
struct aq_exec {
	struct aq_outcome outcome;
	u64 retries;
	const struct aq_job *job;
	const struct atomicq_pkt_header *next;
	void *scratch;
	struct atomicq_pkt_value *olds;
	struct aq_command command;
	u32 fetched;
	bool busy;
	u64 position;
	u64 column;
	u64 row;
};

#define AQ_EXACT_BYTES_PER_INDEX 32

/* 0 without exact scatters, else that much for the largest and 1 to 2 KiB more; or SIZE_MAX. */
size_t aq_exec_scratch_size(const struct aq_job *job);

/*
 * @job has passed the check, and its slots have their bases. @scratch is aligned
 * to 8 bytes and need not be zeroed. @olds has room for every single atomic.
 */
void aq_exec_init(struct aq_exec *exec, const struct aq_job *job, void *scratch,
		  struct atomicq_pkt_value *olds);

/*
 * Goes on for up to @budget steps, and returns true once the job is done. A step
 * is an element, 16 bytes moved, one attempt at system scope, or one index's turn
 * in a pass of an exact sum.
 */
bool aq_exec_run(struct aq_exec *exec, u64 budget);

/*
 * For an executor that runs some commands its own way. The first takes the next
 * command in hand, or returns false. The second goes on with it, takes the steps
 * out of @budget, which is not 0, and returns true once that command is done.
 */
bool aq_exec_fetch(struct aq_exec *exec);
bool aq_exec_command(struct aq_exec *exec, u64 *budget);

/* Counts @count indices of the command in hand as out of range, the first at @position. */
static inline void aq_exec_miss(struct aq_exec *exec, u64 position, u64 count)
{
	struct aq_outcome *outcome = &exec->outcome;

	if (exec->command.op.bounds == ATOMICQ_BOUNDS_DROP) {
		outcome->dropped += count;
		return;
	}
	if (!outcome->skipped) {
		outcome->first_command = exec->fetched - 1;
		outcome->first_position = position;
	}
	outcome->skipped += count;
}

/* The parts of aq_exec_command() that have their own files. */
bool aq_exec_scatter(struct aq_exec *exec, u64 *budget);
bool aq_exec_exact(struct aq_exec *exec, u64 *budget);

AQ_END_C

#endif /* AQ_CORE_EXEC_H */
