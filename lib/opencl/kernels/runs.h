/* SPDX-License-Identifier: MIT */
/* A batch's pairs. Once they are sorted, those of one key are a run, in the caller's order. */
#ifndef AQ_OPENCL_RUNS_H
#define AQ_OPENCL_RUNS_H

#include "common.h"

AQ_FN __global struct aq_cl_pair *pairs_of(const struct aq_cl_batch *b, __global u8 *scratch)
{
	return (__global struct aq_cl_pair *)(scratch + b->work);
}

/* The key of the run that starts at @place, or NO_KEY. */
AQ_FN u32 run_at(const struct aq_cl_batch *b, __global const struct aq_cl_pair *pairs, u32 place)
{
	u32 key = place < b->items ? pairs[place].key : NO_KEY;

	return key < b->keys && (!place || pairs[place - 1].key != key) ? key : NO_KEY;
}

/* Whether the run of @key, which starts at @start, is left to a whole group. */
AQ_FN bool is_long(const struct aq_cl_batch *b, __global const struct aq_cl_pair *pairs, u32 start,
		   u32 key)
{
	u32 last = (start + AQ_CL_BLOCK - 1) / AQ_CL_BLOCK * AQ_CL_BLOCK + AQ_CL_BLOCK - 1;

	return b->type != ATOMICQ_B128 && last < b->items && pairs[last].key == key;
}

/* The first place from @low up to @high whose key is not below @key. */
AQ_FN u32 search(__global const struct aq_cl_pair *pairs, u32 low, u32 high, u32 key)
{
	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (pairs[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The places from @start up to @end. */
struct run {
	u32 key, start, end;
};

/*
 * For a kernel with a group for each block and column. The first block that a long run
 * covers takes all of it, and other groups get an empty run.
 */
AQ_FN struct run long_run(const struct aq_cl_batch *b, __global const struct aq_cl_pair *pairs)
{
	u32 block = (u32)get_group_id(0) / (u32)b->scatter.row * AQ_CL_BLOCK;
	struct run run = { pairs[block].key, 0, 0 };

	if (run.key < b->keys && pairs[block + AQ_CL_BLOCK - 1].key == run.key &&
	    (!block || pairs[block - AQ_CL_BLOCK].key != run.key)) {
		run.start = search(pairs, block ? block - AQ_CL_BLOCK : 0, block, run.key);
		run.end = search(pairs, block + AQ_CL_BLOCK, b->items, run.key + 1);
	}
	return run;
}

AQ_FN struct atomicq_pkt_value pair_operand(const struct aq_cl_batch *b, u32 n, u32 payload,
					    u32 column)
{
	return b->carried ? aq_value(payload, 0) : operand(b, n, payload, column);
}

#endif /* AQ_OPENCL_RUNS_H */
