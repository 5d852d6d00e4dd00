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

AQ_FN struct atomicq_pkt_value pair_operand(const struct aq_cl_batch *b, u32 n, u32 payload,
					    u32 column)
{
	return b->carried ? aq_value(payload, 0) : operand(b, n, payload, column);
}

#endif /* AQ_OPENCL_RUNS_H */
