/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A job's commands, as the submit ioctl and the ring carry them: packets laid
 * end to end, little-endian, each starting on a multiple of 8 bytes.
 *
 * A packet may be longer than its struct here if the excess is zero. Padding,
 * and every field that the command does not use, must be zero.
 *
 * Packets name memory by slot: a position in the job's table of buffers,
 * counted from 1. Slot 0 means "absent". Offsets and strides are in bytes.
 */
#ifndef ATOMICQ_PACKET_H
#define ATOMICQ_PACKET_H

#include <linux/types.h>

#include "enums.h"

/* The most indices in one scatter, and the most elements in one row. */
#define ATOMICQ_MAX_ELEMENTS 0x7fffffffULL

enum atomicq_pkt_kind {
	ATOMICQ_PKT_ATOMIC = 1,
	ATOMICQ_PKT_IMAGE_ATOMIC,
	ATOMICQ_PKT_SCATTER,
	ATOMICQ_PKT_COPY,
	ATOMICQ_PKT_FILL,
};

struct atomicq_pkt_header {
	__u16 kind;	/* enum atomicq_pkt_kind */
	__u16 size;	/* of the whole packet */
};

/* Bits above the type's width are zero. */
struct atomicq_pkt_value {
	__aligned_u64 lo;
	__aligned_u64 hi;
};

/* Each field holds the enum of the same name. */
struct atomicq_pkt_op {
	__u8 op;
	__u8 type;
	__u8 mode;	/* scatters only */
	__u8 scope;
	__u8 order;
	__u8 bounds;
	__u8 pad[2];
};

/*
 * Sorted by stride, each axis longer than 1 must step over all of the axes
 * before it, so that no two texels overlap.
 */
struct atomicq_pkt_image {
	__u32 dim;	/* enum atomicq_dim */
	__u32 pad;
	__aligned_u64 size[ATOMICQ_MAX_AXES];
	__aligned_u64 stride[ATOMICQ_MAX_AXES];
};

/* Element j of row i is at offset + i * stride + j * step. */
struct atomicq_pkt_array {
	__u32 slot;
	__u32 index_type; /* enum atomicq_index_type; index arrays only */
	__aligned_u64 offset;
	__aligned_u64 stride;
	__aligned_u64 step; /* not for index arrays and masks */
};

struct atomicq_pkt_atomic {
	struct atomicq_pkt_header header;
	__u32 slot;
	struct atomicq_pkt_op op;
	__aligned_u64 offset;
	struct atomicq_pkt_value operand[2];
};

struct atomicq_pkt_image_atomic {
	struct atomicq_pkt_atomic atomic; /* its offset is the image's */
	struct atomicq_pkt_image image;
	__aligned_u64 coord[ATOMICQ_MAX_AXES];
};

/**
 * struct atomicq_pkt_scatter - one op over arrays
 * @header: ATOMICQ_PKT_SCATTER
 * @pad: zero
 * @op: what to do, and how
 * @count: how many indices; may be 0
 * @row: elements for each index; at least 1, and just 1 on an image
 * @rows: how many rows @target has; 0 on an image
 * @target: for an image only its slot and offset count
 * @image: the target's shape, or all zero
 * @index: one for each axis. Without an image there may be none: index i is i
 * @operand: a row for each index, or absent
 * @constant: stands in for an absent @operand that the op needs
 * @old: receives the old values, a row for each index, or absent
 * @mask: a byte for each index, or absent
 */
struct atomicq_pkt_scatter {
	struct atomicq_pkt_header header;
	__u32 pad;
	struct atomicq_pkt_op op;
	__aligned_u64 count;
	__aligned_u64 row;
	__aligned_u64 rows;
	struct atomicq_pkt_array target;
	struct atomicq_pkt_image image;
	struct atomicq_pkt_array index[ATOMICQ_MAX_AXES];
	struct atomicq_pkt_array operand[2];
	struct atomicq_pkt_value constant[2];
	struct atomicq_pkt_array old;
	struct atomicq_pkt_array mask;
};

/**
 * struct atomicq_pkt_sourced_scatter - a scatter that gathers its first operand
 * @scatter: of the kind ATOMICQ_PKT_SCATTER, with the size of all this in its header
 * @source: an index array: position i takes the first operand's row source[i]
 * @source_rows: how many rows that operand has
 *
 * Version 1.0 refuses this, as it does any packet whose excess is not zero.
 */
struct atomicq_pkt_sourced_scatter {
	struct atomicq_pkt_scatter scatter;
	struct atomicq_pkt_array source;
	__aligned_u64 source_rows;
};

struct atomicq_pkt_copy {
	struct atomicq_pkt_header header;
	__u32 pad;
	__u32 dst_slot;
	__u32 src_slot;
	__aligned_u64 dst_offset;
	__aligned_u64 src_offset;
	__aligned_u64 size;
};

/* Repeats one value. The offset and the size are multiples of its width. */
struct atomicq_pkt_fill {
	struct atomicq_pkt_header header;
	__u32 slot;
	__u32 width;	/* 1, 2, 4, 8 or 16 */
	__u32 pad;
	__aligned_u64 offset;
	__aligned_u64 size;
	struct atomicq_pkt_value value;
};

/**
 * struct atomicq_pkt_status - how a job ended
 * @size: how many bytes of this record were written
 * @error: 0; -ERANGE if @skipped is not 0; else a negative errno, and then the
 *	job changed no host buffer
 * @engine: enum atomicq_engine: where it ran
 * @reason: enum atomicq_reason: why there, or why nowhere
 * @skipped: indices out of range under ATOMICQ_BOUNDS_ERROR
 * @dropped: indices and coordinates out of range under ATOMICQ_BOUNDS_DROP
 * @first_position: of the first skipped index, within its command
 * @first_command: that command, counted from 0
 * @pad: zero
 */
struct atomicq_pkt_status {
	__u32 size;
	__s32 error;
	__u32 engine;
	__u32 reason;
	__aligned_u64 skipped;
	__aligned_u64 dropped;
	__aligned_u64 first_position;
	__u32 first_command;
	__u32 pad;
};

#endif /* ATOMICQ_PACKET_H */
