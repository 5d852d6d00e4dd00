/* SPDX-License-Identifier: MIT */
/* What the host tells the kernels. Both sides compile this, so it has no bool, enum or pointer. */
#ifndef AQ_OPENCL_ARGS_H
#define AQ_OPENCL_ARGS_H

#include "core/command.h"

/* Work-items in a group. No kernel uses more than the 32 KiB of local memory that all have. */
#define AQ_CL_GROUP 256

/* An address in the device's memory is a cl_mem's number above an offset of this many bits. */
#define AQ_CL_OFFSET_BITS 40
#define AQ_CL_OFFSET(address) ((address) & (((u64)1 << AQ_CL_OFFSET_BITS) - 1))

/* A kernel can reach only the cl_mems among its arguments, and has this many for a job's. */
#define AQ_CL_MEMS 10
static_assert(1 + AQ_NR_ARRAYS <= AQ_CL_MEMS, "one for the target, and one for each array");

/* The sort takes a digit in each pass, and a group takes a tile at a time. */
#define AQ_CL_DIGIT_BITS 8
#define AQ_CL_TILE (8 * AQ_CL_GROUP)

/* A run of equal keys is long if it covers an aligned block of this many places. */
#define AQ_CL_BLOCK 512

/* A scatter's bad indices. Kernels write the first two fields. */
struct aq_cl_bad {
	u32 count;
	u32 first;
	u32 command;
	u32 drop;
};

/* A single atomic. Its old value replaces the first operand. */
struct aq_cl_single {
	u64 address; /* 0: out of range */
	u32 op;
	u32 type;
	struct atomicq_pkt_value operand[2];
};

/* Some consecutive single atomics, and the numbers of the cl_mems that come with them. */
struct aq_cl_singles {
	u32 first;
	u32 end;
	u32 mem[AQ_CL_MEMS];
};

/*
 * A struct aq_batch, whose fields these are but for the following. Its addresses
 * arrive as offsets, each into its own cl_mem.
 */
struct aq_cl_batch {
	struct aq_scatter scatter; /* with keys, its strides are their weights */
	u64 base;
	u64 unit;
	u64 window;
	u64 column_weight;
	u64 work; /* in the scratch: the sort's pairs, or the accumulators */
	u64 bad; /* in the job's record: a struct aq_cl_bad */
	u32 op;
	u32 type;
	u32 mode;
	u32 begin;
	u32 columns;
	u32 items;
	u32 keys;
	u32 arrays; /* bit n: it has array n */
	u32 share; /* items for each group, in a kernel that has fewer work-items than items */
	u32 carried; /* a pair's payload is its operand, and not its position */
	u32 native; /* the device's own f32 add gives core's bits, but for NaNs */
};

struct aq_cl_pair {
	u32 key;
	u32 payload;
} __attribute__((aligned(8)));

/* One pass of the sort. The first three are offsets into the scratch. */
struct aq_cl_pass {
	u64 from;
	u64 to;
	u64 counts; /* of each digit, in each group's share */
	u32 items;
	u32 share; /* whole tiles */
	u32 shift;
	u32 bits;
};

#endif /* AQ_OPENCL_ARGS_H */
