/* SPDX-License-Identifier: MIT */
/*
 * The protocol between the host and the resident kernel.
 *
 * Each trip across the bus costs over a microsecond, so a job makes only two. The
 * host sends one message that holds the commands and the host bytes that they
 * reach. The kernel works on it in shared memory, and sends the whole of it back.
 */
#ifndef AQ_CUDA_RESIDENT_PROTOCOL_CUH
#define AQ_CUDA_RESIDENT_PROTOCOL_CUH

#include "lib/cuda/device/pattern.cuh"
#include "lib/cuda/device/single.cuh"

/* The kernel is one warp. */
constexpr u32 AQ_LANES = 32;

/* No access of over 16 bytes is indivisible, so each 16 say which message they belong to. */
struct alignas(16) aq_cell {
	u32 words[3];
	u32 sequence;
};

constexpr u32 AQ_MAILBOX_CELLS = 12 * AQ_LANES;
constexpr u32 AQ_MESSAGE_SIZE = AQ_MAILBOX_CELLS * sizeof(aq_cell::words);

AQ_FN u32 aq_cells_for(u32 size)
{
	return (size + sizeof(aq_cell::words) - 1) / sizeof(aq_cell::words);
}

/**
 * struct aq_mailbox - in pinned memory
 * @request: written by the host, the first cell last. A sequence one past the last
 *	that the kernel served is a job; any later one dismisses the kernel
 * @reply: written by the kernel, in any order, after the job's other writes
 * @exited: the kernel's last act: its launch number << 32 | the last sequence served
 */
struct aq_mailbox {
	struct aq_cell request[AQ_MAILBOX_CELLS];
	struct aq_cell reply[AQ_MAILBOX_CELLS];
	u64 exited;
};

/* How far a job's writes outside its message must have got before the reply. */
enum aq_fence : u16 {
	AQ_FENCE_NONE,
	AQ_FENCE_DEVICE,
	AQ_FENCE_SYSTEM
};

/* Then come the bytes carried, and the steps. An address below AQ_MESSAGE_SIZE is an offset here. */
struct alignas(16) aq_message_header {
	u16 size;
	u16 first_step;
	enum aq_fence fence;
	u16 skipped;
	u16 dropped;
	u16 first_command;
	u16 first_position;
};

union aq_message {
	struct aq_message_header header;
	u8 bytes[AQ_MESSAGE_SIZE];
	u32 words[AQ_MAILBOX_CELLS][3];
};

enum aq_message_step_kind : u8 {
	AQ_MESSAGE_SINGLES, /* a struct aq_single for each of some lanes; operand[0] returns the old value */
	AQ_MESSAGE_SCATTER, /* a struct aq_scatter */
	AQ_MESSAGE_MOVE, /* a struct aq_move */
};

struct alignas(16) aq_message_step {
	enum aq_message_step_kind kind;
	u8 width; /* of a scatter's or a move's elements */
	u16 size; /* with what follows it; a multiple of 16 */
	u16 command;
	struct atomicq_pkt_op op;
};

/* A copy, or a fill if there is no source. */
struct aq_move {
	u64 dst;
	u64 src;
	u32 size;
	union aq_pattern pattern;
};

/* When the kernel leaves, in cycles of its multiprocessor. */
struct aq_resident_limits {
	u64 life; /* after its start */
	u64 idle; /* after its last job */
};

/* Serves the job after @served, which must be in the mailbox, and any that follow soon. */
cudaError_t aq_resident_launch(struct aq_mailbox *mailbox, u32 served, u32 launch,
			       struct aq_resident_limits limits, cudaStream_t stream);
/* Loading a kernel may synchronize, so that is done ahead. */
cudaError_t aq_resident_load();

#endif /* AQ_CUDA_RESIDENT_PROTOCOL_CUH */
