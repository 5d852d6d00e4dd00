/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Valid packets, for the tests that go below the library: of core, the ioctls and the ring.
 * Each comes with its header, and the test may change any field before it is used.
 */
#ifndef SELFTESTS_PACKETS_H
#define SELFTESTS_PACKETS_H

#include <stdint.h>
#include <string.h>

#include <atomicq/packet.h>

#include "test.h"

#define PACKET_HEADER(kind, name)                                     \
	{                                                             \
		ATOMICQ_PKT_##kind, sizeof(struct atomicq_pkt_##name) \
	}

/* A single atomic on a u32. */
static inline struct atomicq_pkt_atomic packet_atomic(enum atomicq_op op, uint32_t slot,
						      uint64_t offset, uint32_t operand)
{
	return (struct atomicq_pkt_atomic){
		.header = PACKET_HEADER(ATOMIC, atomic),
		.slot = slot,
		.op = { .op = op, .type = ATOMICQ_U32 },
		.offset = offset,
		.operand[0].lo = operand,
	};
}

/* A scatter that has no arrays yet. */
static inline struct atomicq_pkt_scatter packet_scatter(struct atomicq_pkt_op op, uint64_t count,
							uint64_t row)
{
	return (struct atomicq_pkt_scatter){
		.header = PACKET_HEADER(SCATTER, scatter),
		.op = op,
		.count = count,
		.row = row,
	};
}

/*
 * Adds 1 to the u32 of @target that each of @count u32 in @indices names.
 * With 0 for @indices, it adds 1 to each of the first @count.
 */
static inline struct atomicq_pkt_scatter packet_count(uint32_t target, uint64_t rows,
						      uint32_t indices, uint64_t count)
{
	const struct atomicq_pkt_op add = { .op = ATOMICQ_OP_ADD, .type = ATOMICQ_U32 };
	struct atomicq_pkt_scatter scatter = packet_scatter(add, count, 1);

	scatter.rows = rows;
	scatter.target.slot = target;
	scatter.target.stride = scatter.target.step = sizeof(uint32_t);
	scatter.index[0].slot = indices;
	scatter.index[0].stride = indices ? sizeof(uint32_t) : 0;
	scatter.constant[0].lo = 1;
	return scatter;
}

static inline struct atomicq_pkt_copy packet_copy(uint32_t dst, uint32_t src, uint64_t size)
{
	return (struct atomicq_pkt_copy){
		.header = PACKET_HEADER(COPY, copy),
		.dst_slot = dst,
		.src_slot = src,
		.size = size,
	};
}

/* Fills with zeros, in elements of @width bytes. */
static inline struct atomicq_pkt_fill packet_fill(uint32_t slot, uint32_t width, uint64_t size)
{
	return (struct atomicq_pkt_fill){
		.header = PACKET_HEADER(FILL, fill),
		.slot = slot,
		.width = width,
		.size = size,
	};
}

/* Copies @packet to byte @used of @array, advances @used, and returns the copy. */
#define PACKET_APPEND(array, used, packet)                                                     \
	({                                                                                     \
		const __auto_type packet_ = (packet);                                          \
                                                                                               \
		(used) += sizeof(packet_);                                                     \
		REQUIRE((used) <= sizeof(array));                                              \
		memcpy((char *)(array) + (used) - sizeof(packet_), &packet_, sizeof(packet_)); \
	})

#endif /* SELFTESTS_PACKETS_H */
