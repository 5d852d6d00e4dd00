// SPDX-License-Identifier: MIT
/* Plain C: one thread, no atomics and no bounds checks. */
#include "tools/bench/peer.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define ADD_LOOP(s, T, Index)                                                 \
	do {                                                                  \
		const Index *restrict index = (s)->index;                     \
		const T *restrict v = (s)->operand[0];                        \
		const uint64_t count = (s)->count, row = (s)->row;            \
		T *restrict target = (s)->target;                             \
                                                                              \
		for (uint64_t i = 0; row == 1 && i < count; i++)              \
			target[index[i]] += v[i];                             \
		for (uint64_t i = 0; row > 1 && i < count; i++)               \
			for (uint64_t j = 0; j < row; j++)                    \
				target[index[i] * row + j] += v[i * row + j]; \
	} while (0)

#define DEFINE_ADD(name, T)                           \
	static int name(const struct peer_scatter *s) \
	{                                             \
		if (s->index_size == 8)               \
			ADD_LOOP(s, T, uint64_t);     \
		else                                  \
			ADD_LOOP(s, T, uint32_t);     \
		return 0;                             \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ADD(add_32, uint32_t)
DEFINE_ADD(add_64, uint64_t)
DEFINE_ADD(add_float, float)
DEFINE_ADD(add_double, double)

int peer_loop(const struct peer_scatter *scatter)
{
	if (scatter->op != ATOMICQ_OP_ADD || scatter->old)
		return 1;

	switch (scatter->type) {
	case ATOMICQ_U32:
	case ATOMICQ_I32:
		return add_32(scatter);
	case ATOMICQ_U64:
	case ATOMICQ_I64:
		return add_64(scatter);
	case ATOMICQ_F32:
		return add_float(scatter);
	case ATOMICQ_F64:
		return add_double(scatter);
	default:
		return 1;
	}
}
