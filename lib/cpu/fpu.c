// SPDX-License-Identifier: MIT
/*
 * Float loops for x86-64 with AVX2 and F16C. They give core's bits because:
 *
 * - With MXCSR at its default, add, sub and mul are IEEE 754's, as core's are.
 * - f16 and bf16 are worked in f32 and rounded again. That changes no sum, since
 *   f32 has more than twice their precision plus two bits. Products are exact in
 *   f32, or so small that bf16 rounds them to zero either way.
 * - Whatever involves a NaN is handed to core.
 */
#include "lib/cpu/avx2.h"
#include "lib/cpu/template.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <pthread.h>

/* To nearest, with subnormals, and no traps. */
#define MXCSR_DEFAULT 0x1f80

#define APPLY_AS(id, ...)                                                                  \
	case ATOMICQ_##id:                                                                 \
		aq_element_apply(op, ATOMICQ_##id, m, aq_element_load(ATOMICQ_##id, v),    \
				 op == ATOMICQ_OP_MAD ? aq_element_load(ATOMICQ_##id, w) : \
							aq_value(0, 0));                   \
		break;

/* @w is 0 unless the op has one, so that the loops of the others need not keep it. */
static __attribute__((noinline, cold)) void apply_in_core(unsigned int op, unsigned int type, u64 m,
							  u64 v, u64 w, unsigned int count)
{
	for (unsigned int size = aq_type_size(type); count--; m += size, v += size, w += size) {
		switch (type) {
			AQ_FLOAT_TYPES(APPLY_AS)
		}
	}
}

/* Registers hold eight f32 or four f64, and have the first type either way. */
#define LANEWISE(name, type, a, b, ...)                                                  \
	((type) == ATOMICQ_F64 ?                                                         \
		 (__m256)_mm256_##name##_pd((__m256d)(a), (__m256d)(b), ##__VA_ARGS__) : \
		 _mm256_##name##_ps(a, b, ##__VA_ARGS__))

AQ_FOLD AVX2 __m256 flush(__m256 x)
{
	__v8su bits = (__v8su)x;

	return (__m256)(bits & ~((__v8su)((bits & 0x7f800000) == 0) >> 1));
}

AQ_FOLD bool picks(unsigned int op)
{
	return aq_op_commutes(op, ATOMICQ_F32);
}

AQ_FOLD AVX2 __m256 compute(unsigned int op, unsigned int type, __m256 m, __m256 v)
{
	if (op == ATOMICQ_OP_ADD_FTZ)
		return flush(flush(m) + flush(v));

	switch (aq_op_combine(op)) {
	case AQ_COMBINE_ADD:
		return aq_op_term_kind(op) == AQ_TERM_NEGATED ? LANEWISE(sub, type, m, v) :
								LANEWISE(add, type, m, v);
	case AQ_COMBINE_MUL:
		return LANEWISE(mul, type, m, v);
	/* Of two zeros the instruction takes the second, so ask both ways for the sign. */
	case AQ_COMBINE_MIN:
	case AQ_COMBINE_MINIMUM:
		return _mm256_or_ps(LANEWISE(min, type, m, v), LANEWISE(min, type, v, m));
	case AQ_COMBINE_MAX:
	case AQ_COMBINE_MAXIMUM:
		return _mm256_and_ps(LANEWISE(max, type, m, v), LANEWISE(max, type, v, m));
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
	case AQ_COMBINE_AND:
	case AQ_COMBINE_OR:
	case AQ_COMBINE_XOR:
		break;
	}
	__builtin_trap(); /* the table has no such loops */
}

AQ_FOLD AVX2 __m256 product(unsigned int type, __m256 v, __m256 w)
{
	return aq_round_lanes(type, LANEWISE(mul, type, v, w));
}

/* Leaves each result in the lower half of its lane. A carry moves up the exponent. */
AQ_FOLD AVX2 __m256i round_to_bf16(unsigned int op, __m256 x)
{
	__v8su bits = (__v8su)x;

	if (!picks(op))
		bits += 0x7fff + (bits >> 16 & 1);
	return (__m256i)(bits >> 16);
}

/* One element, in the lowest lane. What comes of the others is ignored. */
AQ_FOLD AVX2 __m256 load_one(unsigned int type, u64 address)
{
	u64 bits = aq_element_load(type, address).lo;
	__m128i lane;

	if (type == ATOMICQ_F64)
		lane = _mm_cvtsi64_si128((s64)bits);
	else
		lane = _mm_cvtsi32_si128((s32)(type == ATOMICQ_BF16 ? bits << 16 : bits));
	return type == ATOMICQ_F16 ? _mm256_cvtph_ps(lane) : _mm256_castps128_ps256((__m128)lane);
}

AQ_FOLD AVX2 void apply_one(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
{
	__m256 a = load_one(type, m), b = load_one(type, v), result;
	__m128i bits;

	if (op == ATOMICQ_OP_MAD)
		b = product(type, b, load_one(type, w));
	result = compute(op, type, a, b);
	bits = (__m128i)_mm256_castps256_ps128(result);
	if (!picks(op))
		a = b = result;
	if (type == ATOMICQ_F64 ? __builtin_isunordered(((__m256d)a)[0], ((__m256d)b)[0]) :
				  __builtin_isunordered(a[0], b[0])) {
		apply_in_core(op, type, m, v, op == ATOMICQ_OP_MAD ? w : 0, 1);
		return;
	}
	if (type == ATOMICQ_F16)
		bits = _mm_cvtps_ph((__m128)bits, _MM_FROUND_TO_NEAREST_INT);
	else if (type == ATOMICQ_BF16)
		bits = _mm256_castsi256_si128(round_to_bf16(op, result));
	memcpy(aq_pointer(m), &bits, aq_type_size(type));
}

AQ_FOLD AVX2 void apply_lanes(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
{
	__m256 a = aq_load_lanes(type, m), b = aq_load_lanes(type, v), result;
	void *to = aq_pointer(m);

	if (op == ATOMICQ_OP_MAD)
		b = product(type, b, aq_load_lanes(type, w));
	result = compute(op, type, a, b);
	if (!picks(op))
		a = b = result;
	if (_mm256_movemask_ps(LANEWISE(cmp, type, a, b, _CMP_UNORD_Q))) {
		apply_in_core(op, type, m, v, op == ATOMICQ_OP_MAD ? w : 0,
			      type == ATOMICQ_F64 ? 4 : 8);
	} else if (type == ATOMICQ_F16) {
		_mm_storeu_si128(to, _mm256_cvtps_ph(result, _MM_FROUND_TO_NEAREST_INT));
	} else if (type == ATOMICQ_BF16) {
		__m256i bits = round_to_bf16(op, result);

		_mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128(bits),
						      _mm256_extracti128_si256(bits, 1)));
	} else {
		_mm256_storeu_si256(to, (__m256i)result);
	}
}

AQ_FOLD AVX2 void apply_vector(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
{
	apply_lanes(op, type, m, v, w);
	if (aq_type_size(type) == 2)
		apply_lanes(op, type, m + AQ_VECTOR_BYTES / 2, v + AQ_VECTOR_BYTES / 2,
			    w + AQ_VECTOR_BYTES / 2);
}

#define LOOP_TARGET AVX2

/* clang-format off */
/* Calls X(op, type, wanted) for a row of the op table. Another type goes to the plain executor. */
#define PAIR(X, op, types, combine, type)						\
	X(op, type, (types) & AQ_ON(type) && (combine) != AQ_COMBINE_OVERWRITE &&	\
		    AQ_KNOWN_TERM(ATOMICQ_OP_##op, combine))
#define ROW(X, op, types, combine)							\
	PAIR(X, op, types, combine, F16) PAIR(X, op, types, combine, BF16)		\
	PAIR(X, op, types, combine, F32) PAIR(X, op, types, combine, F64)
#define DEFINE(op, name, operands, types, combine, term) \
	ROW(AQ_DEFINE_LOOPS, op, types, AQ_COMBINE_##combine)
#define LIST(op, name, operands, types, combine, term) \
	ROW(AQ_LIST_LOOPS, op, types, AQ_COMBINE_##combine)

AQ_COMBINING_OPS(DEFINE)
AQ_DEFINE_LOOPS(ADD_FTZ, F32)

static const struct aq_loops *const table[AQ_NR_OPS][AQ_NR_TYPES] = {
	AQ_COMBINING_OPS(LIST)
	AQ_LIST_LOOPS(ADD_FTZ, F32, true)
};
/* clang-format on */

static bool usable;

static void probe(void)
{
	unsigned int eax, ebx, ecx, edx;

	__builtin_cpu_init();
	__cpuid(1, eax, ebx, ecx, edx);
	usable = __builtin_cpu_supports("avx2") && ecx & bit_F16C;
}

const struct aq_loops *aq_fpu_loops(unsigned int op, unsigned int type)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, probe);
	return usable ? table[op][type] : NULL;
}

unsigned int aq_fpu_begin(void)
{
	unsigned int saved = _mm_getcsr();

	_mm_setcsr(MXCSR_DEFAULT);
	return saved;
}

void aq_fpu_end(unsigned int saved)
{
	_mm_setcsr(saved);
}

#else

const struct aq_loops *aq_fpu_loops(unsigned int op, unsigned int type)
{
	return NULL;
}

unsigned int aq_fpu_begin(void)
{
	return 0;
}

void aq_fpu_end(unsigned int saved)
{
}

#endif
