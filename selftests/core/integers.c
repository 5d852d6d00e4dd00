// SPDX-License-Identifier: GPL-2.0-only
/* Integer ops against the compiler's __atomic builtins, and 128-bit arithmetic for the rest. */
#include <kselftest_harness.h>

#include "selftests/core/lib/values.h"

#define DEFINE_BUILTIN(word)                                                            \
	static bool builtin_##word(unsigned int op, u64 *memory, word v, word w)        \
	{                                                                               \
		word m = *memory;                                                       \
                                                                                        \
		if (op == ATOMICQ_OP_LOAD)                                              \
			m = __atomic_load_n(&m, __ATOMIC_SEQ_CST);                      \
		else if (op == ATOMICQ_OP_EXCHANGE)                                     \
			__atomic_exchange_n(&m, v, __ATOMIC_SEQ_CST);                   \
		else if (op == ATOMICQ_OP_CMPSWAP)                                      \
			__atomic_compare_exchange_n(&m, &v, w, false, __ATOMIC_SEQ_CST, \
						    __ATOMIC_SEQ_CST);                  \
		else if (op == ATOMICQ_OP_ADD)                                          \
			__atomic_fetch_add(&m, v, __ATOMIC_SEQ_CST);                    \
		else if (op == ATOMICQ_OP_SUB)                                          \
			__atomic_fetch_sub(&m, v, __ATOMIC_SEQ_CST);                    \
		else if (op == ATOMICQ_OP_AND)                                          \
			__atomic_fetch_and(&m, v, __ATOMIC_SEQ_CST);                    \
		else if (op == ATOMICQ_OP_OR)                                           \
			__atomic_fetch_or(&m, v, __ATOMIC_SEQ_CST);                     \
		else if (op == ATOMICQ_OP_XOR)                                          \
			__atomic_fetch_xor(&m, v, __ATOMIC_SEQ_CST);                    \
		else if (op == ATOMICQ_OP_NAND)                                         \
			__atomic_fetch_nand(&m, v, __ATOMIC_SEQ_CST);                   \
		else                                                                    \
			return false;                                                   \
		*memory = m;                                                            \
		return true;                                                            \
	}

DEFINE_BUILTIN(u8)
DEFINE_BUILTIN(u16)
DEFINE_BUILTIN(u32)
DEFINE_BUILTIN(u64)

/* The number that the low @bits of @x stand for. */
static __int128 number(u64 x, unsigned int bits, bool is_signed)
{
	__int128 range = (__int128)1 << bits, value = x % range;

	return is_signed && value >= range / 2 ? value - range : value;
}

/* Walks the bits of @v from @bit in steps of @step, and counts those before a set one. */
static __int128 zeros(u64 v, int bit, int step)
{
	int count = 0;

	if (!v)
		return -1;
	for (; !(v >> bit & 1); bit += step)
		count++;
	return count;
}

static __int128 arithmetic(unsigned int op, unsigned int type, u64 m_bits, u64 v_bits, u64 w_bits)
{
	unsigned int bits = 8 * aq_type_size(type);
	bool is_signed = aq_type_name(type)[0] == 'i';
	__int128 m = number(m_bits, bits, is_signed), v = number(v_bits, bits, is_signed);
	unsigned __int128 product = (unsigned __int128)m * (unsigned __int128)v;
	int set = 0;

	switch (op) {
	case ATOMICQ_OP_MUL:
		return (u64)product;
	case ATOMICQ_OP_MUL_HI:
		return (u64)(product >> bits);
	case ATOMICQ_OP_MIN:
		return m < v ? m : v;
	case ATOMICQ_OP_MAX:
		return m > v ? m : v;
	case ATOMICQ_OP_INC_WRAP:
		return m < v ? m + 1 : 0;
	case ATOMICQ_OP_DEC_WRAP:
		return m >= 1 && m <= v ? m - 1 : v;
	case ATOMICQ_OP_SUB_COND:
		return m - v < 0 ? m : m - v;
	case ATOMICQ_OP_SUB_SAT:
		return m - v < 0 ? 0 : m - v;
	case ATOMICQ_OP_MUL24:
		return number(m_bits, 24, is_signed) * number(v_bits, 24, is_signed);
	case ATOMICQ_OP_MAD:
		return m + (unsigned __int128)v_bits * w_bits;
	case ATOMICQ_OP_MAD24:
		return m + number(v_bits, 24, is_signed) * number(w_bits, 24, is_signed);
	case ATOMICQ_OP_POPCOUNT:
		for (; v; v /= 2)
			set += (int)(v % 2);
		return set;
	case ATOMICQ_OP_FIRSTBIT:
		return zeros(v_bits, (int)bits - 1, -1);
	case ATOMICQ_OP_LASTBIT:
		return zeros(v_bits, 0, 1);
	default:
		TEST_FAIL("no reference for %s", aq_op_name(op));
	}
}

static u64 reference(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
{
	unsigned int size = aq_type_size(type);

	if ((size == 1 && builtin_u8(op, &m, v, w)) || (size == 2 && builtin_u16(op, &m, v, w)) ||
	    (size == 4 && builtin_u32(op, &m, v, w)) || (size == 8 && builtin_u64(op, &m, v, w)))
		return m;
	return number(arithmetic(op, type, m, v, w), 8 * size, false);
}

static void check_every_op(unsigned int type, u64 m, u64 v, u64 w)
{
	for (unsigned int op = 0; op < AQ_NR_OPS; op++) {
		u64 got, want;

		if (!aq_op_supports(op, type))
			continue;
		got = aq_op_apply(op, type, m, v, w);
		want = reference(op, type, m, v, w);
		if (got != want)
			TEST_FAIL("%s.%s %llx %llx %llx gave %llx, not %llx", aq_op_name(op),
				  aq_type_name(type), m, v, w, got, want);
	}
}

TEST(all_8_bit_pairs)
{
	for_each_type(type, AQ_ON(U8) | AQ_ON(I8)) {
		for (u64 pair = 0; pair < 1 << 16; pair++)
			check_every_op(type, pair >> 8, pair & 0xff, ~pair & 0xff);
	}
}

TEST(wider_types)
{
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON_INTEGERS & ~(AQ_ON(U8) | AQ_ON(I8))) {
		for (int n = 0; n < (test_long() ? 1 << 21 : 1 << 16); n++) {
			u64 m = value_extreme(&rng, type), w = value_extreme(&rng, type);
			u64 v = n % 4 ? value_extreme(&rng, type) : m + rng_below(&rng, 3) - 1;

			check_every_op(type, m, v & aq_type_mask(type), w);
		}
	}
}

TEST(b128)
{
	for (unsigned int n = 0; n < 16; n++) {
		struct atomicq_pkt_value m = { n & 1, n & 2 }, v = { n >> 2 & 1, n >> 2 & 2 };
		struct atomicq_pkt_value w = { 7, 9 }, got;
		unsigned __int128 memory, expected, desired;

		memcpy(&memory, &m, 16);
		memcpy(&expected, &v, 16);
		memcpy(&desired, &w, 16);
		__atomic_compare_exchange_n(&memory, &expected, desired, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
		got = aq_op_apply_value(ATOMICQ_OP_CMPSWAP, ATOMICQ_B128, m, v, w);
		EXPECT_EQ(0, memcmp(&got, &memory, 16));
		got = aq_op_apply_value(ATOMICQ_OP_EXCHANGE, ATOMICQ_B128, m, v, w);
		EXPECT_EQ(0, memcmp(&got, &v, 16));
		got = aq_op_apply_value(ATOMICQ_OP_LOAD, ATOMICQ_B128, m, v, w);
		EXPECT_EQ(0, memcmp(&got, &m, 16));
	}
}

/* Engines reorder on the table's word. */
TEST(ops_said_to_commute_do)
{
	struct rng rng = { test_seed() };

	for (int n = 0; n < 1 << 20; n++) {
		unsigned int op = rng_below(&rng, AQ_NR_OPS), type = rng_below(&rng, AQ_NR_TYPES);
		u64 m, a, b;

		if (!aq_op_commutes(op, type))
			continue;
		m = value_extreme(&rng, type);
		a = value_extreme(&rng, type);
		b = value_extreme(&rng, type);
		ASSERT_TRUE(aq_op_supports(op, type));
		ASSERT_EQ(aq_op_apply(op, type, aq_op_apply(op, type, m, a, 0), b, 0),
			  aq_op_apply(op, type, aq_op_apply(op, type, m, b, 0), a, 0));
	}
}

TEST(unknown_ops_and_types)
{
	static const unsigned int unknown[] = { 32, 255, ~0U };

	for (size_t n = 0; n < AQ_COUNT(unknown); n++) {
		EXPECT_FALSE(aq_op_supports(unknown[n], ATOMICQ_U32));
		EXPECT_FALSE(aq_op_supports(ATOMICQ_OP_LOAD, unknown[n]));
		EXPECT_EQ(NULL, aq_op_name(unknown[n]));
		EXPECT_EQ(NULL, aq_type_name(unknown[n]));
	}
}

TEST_HARNESS_MAIN
