// SPDX-License-Identifier: MIT
/* The loop that a C programmer would write, with a bounds check. */
#include "lib/cpu/strategy.h"

#define BLOCK 2048

void aq_misses_add(struct aq_misses *misses, u64 position, u64 count)
{
	if (!misses->count)
		misses->first = position;
	misses->count += count;
}

#define WIDEN(id, from_type)                                           \
	case ATOMICQ_INDEX_##id:                                       \
		for (u64 n = 0; n < BLOCK; n++)                        \
			wide[n] = (s32)((const from_type *)narrow)[n]; \
		break;

/* Narrow indices are widened a block at a time, which spares every op two more loops. */
static void run_narrow(struct aq_task *task)
{
	const struct aq_scatter *whole = &task->scatter;
	u16 narrow[BLOCK] = { 0 };
	s32 wide[BLOCK];

	for (u64 first = 0; first < whole->count; first += BLOCK) {
		struct aq_scatter part = *whole;
		struct aq_misses misses = { 0 };

		aq_scatter_cut(&part, first, aq_min(whole->count - first, BLOCK));
		memcpy(narrow, aq_pointer(part.index[0].address),
		       part.count * part.index[0].stride);
		switch (part.index_type[0]) {
			WIDEN(U8, u8)
			WIDEN(I8, s8)
			WIDEN(U16, u16)
			WIDEN(I16, s16)
		}
		part.index[0].address = aq_address(wide);
		part.index_type[0] = ATOMICQ_INDEX_I32;
		task->loops->flat32(&part, &misses);
		aq_misses_add(&task->misses, first + misses.first, misses.count);
	}
}

void aq_run_flat(struct aq_task *task)
{
	if (aq_index_size(task->scatter.index_type[0]) < 4)
		run_narrow(task);
	else if (aq_index_size(task->scatter.index_type[0]) == 4)
		task->loops->flat32(&task->scatter, &task->misses);
	else
		task->loops->flat64(&task->scatter, &task->misses);
}
