// SPDX-License-Identifier: MIT
#include "lib/cpu/indices.h"

#ifdef __x86_64__

#define BLOCK 512
#define MAX_DIGIT_BITS 12

/* Takes eight at a time, up to the first that is out of range. Returns how many it took. */
AQ_FOLD AVX2 u64 find_tight(u64 index, bool wide, u64 limit, u64 count, u32 *rows)
{
	const __v8su last = (__v8su)_mm256_set1_epi32((int)aq_min(limit - 1, INT32_MAX));
	const __m256i *from = aq_pointer(index);
	u64 n;

	for (n = 0; n + 8 <= count; n += 8) {
		__m256i k = _mm256_loadu_si256(from++), upper = { 0 };

		if (wide) {
			__m256 next = (__m256)_mm256_loadu_si256(from++);

			upper = (__m256i)_mm256_shuffle_ps((__m256)k, next, 0xdd);
			k = (__m256i)_mm256_shuffle_ps((__m256)k, next, 0x88);
			k = _mm256_permute4x64_epi64(k, 0xd8);
		}
		/* The caller may be changing the indices, so what is checked must be what is kept. */
		asm("" : "+x"(k));
		upper |= (__m256i)((__v8su)k > last);
		if (!_mm256_testz_si256(upper, upper))
			break;
		_mm256_storeu_si256((__m256i *)(rows + n), k);
	}
	return n;
}

AQ_FOLD AVX2 void find_as(struct aq_task *task, unsigned int index_type, u64 first, u64 count,
			  u32 *rows)
{
	const struct aq_array index = task->scatter.index[0];
	const u64 limit = task->scatter.size[0], size = aq_index_size(index_type);
	u64 n = 0;

	if (size >= sizeof(u32) && index.stride == size)
		n = find_tight(index.address + first * size, size == 8, limit, count, rows);
	for (; n < count; n++) {
		u64 k = aq_index_at(&index, index_type, first + n);

		if (__builtin_expect(k >= limit, false)) {
			aq_misses_add(&task->misses, first + n, 1);
			k = AQ_NOWHERE;
		}
		rows[n] = k;
	}
}

#define FIND_AS(id)              \
	case ATOMICQ_INDEX_##id: \
		return find_as(task, ATOMICQ_INDEX_##id, first, count, rows);

AVX2 void aq_find_rows(struct aq_task *task, u64 first, u64 count, u32 *rows)
{
	const struct aq_scatter own = task->scatter; /* which the rows cannot change */

	if (own.index[0].address && !own.mask.address && !own.source.address) {
		switch (own.index_type[0]) {
			AQ_INDEX_TYPES(FIND_AS)
		}
	}
	for (u64 i = first; i < first + count; i++, rows++) {
		u64 k = aq_scatter_index(&own, 0, i);

		*rows = AQ_NOWHERE;
		if (!aq_scatter_live(&own, i))
			continue;
		if (k < own.size[0] && !aq_scatter_bad_source(&own, i))
			*rows = k;
		else
			aq_misses_add(&task->misses, i, 1);
	}
}

/* One pass of a radix sort, on @bits bits from @shift up. */
static void sort_digit(const struct aq_entry *from, struct aq_entry *to, u64 count,
		       unsigned int shift, unsigned int bits)
{
	const u32 mask = (1U << bits) - 1;
	u32 next[1 << MAX_DIGIT_BITS], total = 0;

	memset(next, 0, sizeof(*next) << bits);
#pragma GCC unroll 4
	for (u64 n = 0; n < count; n++)
		next[from[n].row >> shift & mask]++;
	for (u32 digit = 0; digit <= mask; digit++) {
		const u32 size = next[digit];

		next[digit] = total;
		total += size;
	}
#pragma GCC unroll 4
	for (u64 n = 0; n < count; n++) {
		const struct aq_entry entry = from[n];

		to[next[entry.row >> shift & mask]++] = entry;
	}
}

AVX2 struct aq_entry *aq_sort_rows(struct aq_task *task, struct aq_entry *scratch)
{
	const u64 total = task->scatter.count;
	struct aq_entry *list = scratch, *spare = scratch + total + AQ_ENTRIES_AHEAD;
	u32 rows[BLOCK], last = 0, any = 0;
	bool descends = false;
	u64 count = 0;

	for (u64 first = 0; first < total; first += BLOCK) {
		const u64 size = aq_min(total - first, BLOCK);

		aq_find_rows(task, first, size, rows);
		for (u64 n = 0; n < size; n++) {
			if (rows[n] == AQ_NOWHERE)
				continue;
			list[count++] = (struct aq_entry){ first + n, rows[n] };
			descends |= rows[n] < last;
			last = rows[n];
			any |= last;
		}
	}

	if (descends) {
		/* As few passes as can be, with no more buckets than entries. */
		const unsigned int bits = 64 - aq_leading_zeros(any);
		const unsigned int most = aq_min(63 - aq_leading_zeros(count), MAX_DIGIT_BITS);
		const unsigned int passes = (bits + most - 1) / most;
		const unsigned int digit = (bits + passes - 1) / passes;

		for (unsigned int shift = 0; shift < bits; shift += digit) {
			struct aq_entry *sorted = spare;

			sort_digit(list, sorted, count, shift, digit);
			spare = list;
			list = sorted;
		}
	}
	aq_entries_end(list + count);
	return list;
}

#endif
