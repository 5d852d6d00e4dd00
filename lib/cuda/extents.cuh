/* SPDX-License-Identifier: MIT */
/*
 * The memory that a job reaches outside the GPU's own: host memory, and its local
 * slots. It is tracked by address, so that slots which overlap stay aliased when
 * they are given a stand-in closer to the GPU.
 */
#ifndef AQ_CUDA_EXTENTS_CUH
#define AQ_CUDA_EXTENTS_CUH

#include <vector>

#include "core/command.h"

struct aq_extent {
	u64 start;
	u64 end;
	u64 stand_in; /* where commands find @start instead, or 0 to work in place */
	u32 slot; /* one that reaches @end */
	u32 memories; /* enum aq_memory */
	bool written;
	bool must_stage; /* launches cannot work on it in place */

	u64 size() const
	{
		return end - start;
	}

	u64 translate(u64 address) const
	{
		return stand_in ? stand_in + (address - start) : address;
	}
};

struct aq_extents {
	std::vector<aq_extent> reached; /* sorted, and disjoint */
	/* The host bytes that commands write. Likewise, and each lies within one of @reached. */
	std::vector<aq_extent> written;

	/*
	 * Spans of one slot share an extent if at most @gap bytes lie between them.
	 * Throws std::bad_alloc.
	 */
	void find(const struct aq_job *job, u64 gap);
	/* Instead of find(), where everything is known to work in place. */
	void ignore(const struct aq_job *job);
	const aq_extent *lookup(u64 address) const;
	/* As aq_command_decode(), with the stand-ins' addresses. */
	void decode(struct aq_command *command, const struct atomicq_pkt_header *packet) const;

private:
	const struct aq_slot *slots;
	std::vector<aq_slot> placed; /* the job's slots, if local ones needed addresses */

	void place_locals(const struct aq_job *job);
	void add(const struct aq_job *job, const struct atomicq_pkt_header *packet);
};

/* Passes each of a scatter's addresses through @move, which must leave 0 alone. */
#pragma nv_exec_check_disable
template <typename Move>
static __host__ __device__ void aq_scatter_move(struct aq_scatter *scatter, Move move)
{
	scatter->target = move(scatter->target);
	for (struct aq_array &index : scatter->index)
		index.address = move(index.address);
	for (struct aq_array &operand : scatter->operand)
		operand.address = move(operand.address);
	scatter->old.address = move(scatter->old.address);
	scatter->mask.address = move(scatter->mask.address);
}

#define aq_for_each_packet(packet, job)                                        \
	for (auto *packet = (const struct atomicq_pkt_header *)(job)->packets; \
	     aq_packet_within(job, packet); packet = aq_packet_next(packet))

static inline u64 aq_round_up(u64 size, u64 unit)
{
	return (size + unit - 1) / unit * unit;
}

#endif /* AQ_CUDA_EXTENTS_CUH */
