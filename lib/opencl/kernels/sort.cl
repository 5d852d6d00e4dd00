// SPDX-License-Identifier: MIT
/*
 * A stable radix sort of pairs. In a pass, each group first counts the digits in its
 * share. The next kernel sorts each tile by the digit in local memory, half a digit at
 * a time, and writes it out in runs.
 */
#include "common.h"

#define DIGITS (1 << AQ_CL_DIGIT_BITS)
#define EACH (AQ_CL_TILE / AQ_CL_GROUP)
static_assert(DIGITS == AQ_CL_GROUP && EACH == 8, "a work-item has a digit, and 8 counter words");

/* Spreads an array over the banks, for work-items that each take consecutive entries. */
#define PAD(n) ((n) + (n) / 32)
#define SEGMENT 16
#define SCAN_WORDS (PAD(AQ_CL_GROUP) + AQ_CL_GROUP / SEGMENT)

AQ_FN u32 digit_of(u32 key, u32 shift)
{
	return key >> shift & (DIGITS - 1);
}

/* The sum of @value over the work-items before this one, and in @total over all. */
AQ_FN u32 group_scan(__local u32 *words, u32 value, u32 *total)
{
	__local u32 *segments = words + PAD(AQ_CL_GROUP);
	u32 id = get_local_id(0), before;

	words[PAD(id)] = value;
	local_barrier();
	if (id < AQ_CL_GROUP / SEGMENT) {
		u32 sum = 0;

		for (u32 n = 0; n < SEGMENT; n++) {
			u32 next = words[PAD(id * SEGMENT) + n];

			words[PAD(id * SEGMENT) + n] = sum;
			sum += next;
		}
		segments[id] = sum;
	}
	local_barrier();
	before = words[PAD(id)];
	*total = 0;
	for (u32 n = 0; n < AQ_CL_GROUP / SEGMENT; n++) {
		before += n < id / SEGMENT ? segments[n] : 0;
		*total += segments[n];
	}
	return before;
}

KERNEL count_digits(const struct aq_cl_pass pass, __global u8 *scratch)
{
	__global const struct aq_cl_pair *from =
		(__global struct aq_cl_pair *)(scratch + pass.from);
	u32 id = get_local_id(0), end = share_end(pass.share, pass.items);
	__local u32 counts[DIGITS];

	counts[id] = 0;
	local_barrier();
#pragma unroll 4
	for (u32 place = get_group_id(0) * pass.share + id; place < end; place += AQ_CL_GROUP)
		atomic_inc(&counts[digit_of(from[place].key, pass.shift)]);
	local_barrier();
	((__global u32 *)(scratch + pass.counts))[get_global_id(0)] = counts[id];
}

/*
 * Sorts a tile by the 4 bits at @shift. Each work-item counts its own pairs, in 16 counters
 * that are packed in twos. Summed in order, those say where its pairs go.
 */
AQ_FN void sort_tile(__local u32 *keys, __local u32 *payloads, __local u32 *counters,
		     __local u32 *words, u32 shift)
{
	u32 key[EACH], payload[EACH], rank[EACH];
	u32 id = get_local_id(0), mine = PAD(id * EACH), sum = 0, total;

#pragma unroll
	for (u32 n = 0; n < EACH; n++)
		counters[PAD(n * AQ_CL_GROUP + id)] = 0;
#pragma unroll
	for (u32 n = 0; n < EACH; n++) {
		__local u32 *counter;

		key[n] = keys[mine + n];
		payload[n] = payloads[mine + n];
		counter = &counters[(key[n] >> shift & 7) * PAD(AQ_CL_GROUP) + PAD(id)];
		rank[n] = *counter;
		*counter = rank[n] + (key[n] >> shift & 8 ? 0x10000 : 1);
	}
	local_barrier();
#pragma unroll
	for (u32 n = 0; n < EACH; n++)
		sum += counters[mine + n];
	sum = group_scan(words, sum, &total);
	sum += total << 16;
#pragma unroll
	for (u32 n = 0; n < EACH; n++) {
		u32 next = counters[mine + n];

		counters[mine + n] = sum;
		sum += next;
	}
	local_barrier();
#pragma unroll
	for (u32 n = 0; n < EACH; n++) {
		u32 both = rank[n] + counters[(key[n] >> shift & 7) * PAD(AQ_CL_GROUP) + PAD(id)];
		u32 place = key[n] >> shift & 8 ? both >> 16 : both & 0xffff;

		keys[PAD(place)] = key[n];
		payloads[PAD(place)] = payload[n];
	}
	local_barrier();
}

KERNEL move_pairs(const struct aq_cl_pass pass, __global u8 *scratch)
{
	__global const struct aq_cl_pair *from =
		(__global struct aq_cl_pair *)(scratch + pass.from);
	__global struct aq_cl_pair *to = (__global struct aq_cl_pair *)(scratch + pass.to);
	__global const u32 *counts = (__global u32 *)(scratch + pass.counts);
	__local u32 keys[PAD(AQ_CL_TILE)], payloads[PAD(AQ_CL_TILE)], counters[PAD(AQ_CL_TILE)];
	__local u32 words[SCAN_WORDS], starts[DIGITS], ends[DIGITS];
	u32 id = get_local_id(0), end = share_end(pass.share, pass.items);
	u32 next = 0, all = 0, total; /* next: where this group's next pair with digit @id goes */

#pragma unroll 8
	for (u32 group = 0; group < get_num_groups(0); group++) {
		u32 count = counts[group * DIGITS + id];

		next += group < get_group_id(0) ? count : 0;
		all += count;
	}
	next += group_scan(words, all, &total);

	for (u32 tile = get_group_id(0) * pass.share; tile < end; tile += AQ_CL_TILE) {
		u32 size = aq_min(end - tile, AQ_CL_TILE);

#pragma unroll
		for (u32 n = 0; n < EACH; n++) {
			struct aq_cl_pair pair = { NO_KEY, 0 };
			u32 place = n * AQ_CL_GROUP + id;

			if (place < size)
				pair = from[tile + place];
			keys[PAD(place)] = pair.key;
			payloads[PAD(place)] = pair.payload;
		}
		starts[id] = ends[id] = 0;
		local_barrier();
		for (u32 bit = 0; bit < pass.bits; bit += 4)
			sort_tile(keys, payloads, counters, words, pass.shift + bit);

		for (u32 place = id; place < size; place += AQ_CL_GROUP) {
			u32 digit = digit_of(keys[PAD(place)], pass.shift), after = DIGITS;

			if (place + 1 < size)
				after = digit_of(keys[PAD(place + 1)], pass.shift);
			if (after != digit)
				ends[digit] = place + 1;
			if (after != digit && after != DIGITS)
				starts[after] = place + 1;
		}
		local_barrier();
		counters[id] = next - starts[id];
		next += ends[id] - starts[id];
		local_barrier();
		for (u32 place = id; place < size; place += AQ_CL_GROUP) {
			struct aq_cl_pair pair = { keys[PAD(place)], payloads[PAD(place)] };

			to[counters[digit_of(pair.key, pass.shift)] + place] = pair;
		}
		local_barrier();
	}
}
