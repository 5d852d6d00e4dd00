// SPDX-License-Identifier: MIT
/*
 * Ops whose terms may be regrouped. A work-item combines its consecutive terms of one
 * key, and a group combines them in a cache in local memory. Only what misses the cache,
 * and at last the cache itself, goes to the target's atomics.
 */
#include "common.h"

/* Of 4 bytes. There are half as many for a type of 8. */
#define SLOT_BITS 12

/* Combined with a term, it gives what does to an element just what that term does. */
AQ_FN u64 identity(enum aq_combine combine, u32 type)
{
	u64 sign = aq_type_sign(type), least = aq_type_is_signed(type) ? sign : 0;
	bool is_float = aq_type_is_float(type);

	switch (combine) {
	case AQ_COMBINE_ADD:
		return is_float ? sign : 0;
	case AQ_COMBINE_MUL:
		return is_float ? aq_float_inf(type) >> 1 & aq_float_inf(type) : 1;
	case AQ_COMBINE_MIN:
		return is_float ? aq_float_nan(type) : least ^ aq_type_mask(type);
	case AQ_COMBINE_MAX:
		return is_float ? aq_float_nan(type) : least;
	case AQ_COMBINE_MINIMUM:
		return aq_float_inf(type);
	case AQ_COMBINE_MAXIMUM:
		return aq_float_inf(type) | sign;
	case AQ_COMBINE_AND:
		return aq_type_mask(type);
	case AQ_COMBINE_OR:
	case AQ_COMBINE_XOR:
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
		break;
	}
	return 0;
}

/* Not f64: which NaN its sum keeps depends on which value is the element's own. */
AQ_FN bool exchanges(const struct aq_cl_batch *b)
{
	enum aq_combine how = aq_op_combine(b->op);

	return aq_type_size(b->type) == 4 && (how == AQ_COMBINE_ADD || how == AQ_COMBINE_MUL);
}

/* Whether one of OpenCL's atomic functions does the whole update. */
AQ_FN bool is_builtin(const struct aq_cl_batch *b)
{
	enum aq_combine how = aq_op_combine(b->op);

	if (aq_type_is_float(b->type) || aq_type_size(b->type) < 4)
		return false;
	return how == AQ_COMBINE_ADD || (aq_type_size(b->type) == 4 && how == AQ_COMBINE_XOR);
}

/*
 * Whether an integer minimum or maximum can do for an element that was seen as @m. Negative
 * floats are in the reverse order of their bits, and these two ops never bring a NaN back.
 */
AQ_FN bool picks_as_integer(const struct aq_cl_batch *b, u64 m)
{
	enum aq_combine how = aq_op_combine(b->op);

	return (how == AQ_COMBINE_MIN || how == AQ_COMBINE_MAX) &&
	       (b->type == ATOMICQ_I32 || (b->type == ATOMICQ_F32 && !aq_float_is_nan(b->type, m)));
}

/*
 * Defines update_@name(), which atomically combines a term with the element that lies @shift
 * bits up in a word of 4 or 8 bytes. It starts from what peek_@name() has seen there, however
 * long ago. OpenCL C 1.2 needs a copy for each address space.
 *
 * Of many compare-and-swaps on one word, only one wins each round. So after a loss, a sum or
 * a product takes the element out, combines it and puts it back, until it displaces nothing.
 * That lets the losers combine their terms with each other.
 */
#define DEFINE_UPDATE(name, space)                                                          \
	AQ_FN u64 peek_##name(const struct aq_cl_batch *b, space void *word)                \
	{                                                                                   \
		if (is_builtin(b))                                                          \
			return 0;                                                           \
		return aq_type_size(b->type) == 8 ? aq_peek64((volatile space u64 *)word) : \
						    aq_peek32((volatile space u32 *)word);  \
	}                                                                                   \
                                                                                            \
	AQ_FN void update_##name(const struct aq_cl_batch *b, space void *word, u32 shift,  \
				 u64 term, u64 seen)                                        \
	{                                                                                   \
		volatile space u32 *narrow = (volatile space u32 *)word;                    \
		volatile space u64 *wide = (volatile space u64 *)word;                      \
		enum aq_combine how = aq_op_combine(b->op);                                 \
		bool is_wide = aq_type_size(b->type) == 8;                                  \
		u64 was;                                                                    \
                                                                                            \
		if (is_builtin(b)) {                                                        \
			if (is_wide)                                                        \
				atom_add(wide, term);                                       \
			else if (how == AQ_COMBINE_ADD)                                     \
				atomic_add(narrow, (u32)term);                              \
			else                                                                \
				atomic_xor(narrow, (u32)term);                              \
			return;                                                             \
		}                                                                           \
		do {                                                                        \
			u64 m = seen >> shift & aq_type_mask(b->type);                      \
			u64 next = seen ^ (m ^ combine_terms(b, m, term)) << shift;         \
                                                                                            \
			if (next == seen)                                                   \
				return;                                                     \
			if (picks_as_integer(b, m)) {                                       \
				bool reversed = b->type == ATOMICQ_F32 && (s32)term < 0;    \
                                                                                            \
				if (reversed && how == AQ_COMBINE_MIN)                      \
					atomic_max(narrow, (u32)term);                      \
				else if (reversed)                                          \
					atomic_min(narrow, (u32)term);                      \
				else if (how == AQ_COMBINE_MIN)                             \
					atomic_min((volatile space s32 *)word, (s32)term);  \
				else                                                        \
					atomic_max((volatile space s32 *)word, (s32)term);  \
				return;                                                     \
			}                                                                   \
			was = seen;                                                         \
			seen = is_wide ? atom_cmpxchg(wide, was, next) :                    \
					 atomic_cmpxchg(narrow, (u32)was, (u32)next);       \
		} while (seen != was && !exchanges(b));                                     \
		if (seen == was)                                                            \
			return;                                                             \
		do {                                                                        \
			u32 m = atomic_xchg(narrow, (u32)identity(how, b->type));           \
                                                                                            \
			term = atomic_xchg(narrow, (u32)combine_terms(b, m, term));         \
		} while (term != identity(how, b->type));                                   \
	}

DEFINE_UPDATE(local, __local)
DEFINE_UPDATE(global, __global)

/* How far the element of @key is into its word, in bytes. */
AQ_FN u32 within_word(const struct aq_cl_batch *b, u32 key)
{
	return aq_type_size(b->type) < 4 ? key_address(b, key, 0) % 4 : 0;
}

AQ_FN __global void *word_of(const struct aq_cl_batch *b, u32 key)
{
	return aq_pointer(key_address(b, key, 0) - within_word(b, key));
}

AQ_FN void update_target(const struct aq_cl_batch *b, u32 key, u64 term, u64 seen)
{
	update_global(b, word_of(b, key), 8 * within_word(b, key), term, seen);
}

KERNEL combine(BATCH_PARAMETERS)
{
	__local u32 tags[1 << SLOT_BITS];
	__local u32 words[1 << SLOT_BITS] __attribute__((aligned(8)));
	OPEN_BATCH();
	u32 wide = aq_type_size(b.type) == 8, bits = SLOT_BITS - wide;
	u32 end = share_end(b.share, b.items), held = NO_KEY;
	u64 sum = identity(aq_op_combine(b.op), b.type), seen = 0;
	__local u32 *cached = 0; /* where the held key is */
	struct misses misses = { 0, 0 };

	for (u32 slot = get_local_id(0); slot < 1U << bits; slot += AQ_CL_GROUP) {
		tags[slot] = NO_KEY;
		if (wide)
			((__local u64 *)words)[slot] = sum;
		else
			words[slot] = sum;
	}
	local_barrier();

	/* A last round, with no item, lets go of the held key. */
	for (u32 item = get_group_id(0) * b.share + get_local_id(0); item < end + AQ_CL_GROUP;
	     item += AQ_CL_GROUP) {
		u32 i = item / b.columns, column = item % b.columns, key = NO_KEY;
		u64 term = 0;

		if (item < end) {
			term = term_of(&b, i, column);
			key = find_key(&b, i, column, &misses);
		}
		if (key == held) {
			sum = combine_terms(&b, sum, term);
			continue;
		}
		if (cached)
			update_local(&b, cached, 0, sum, peek_local(&b, cached));
		else if (held != NO_KEY)
			update_target(&b, held, sum, seen);
		held = key;
		sum = term;
		cached = 0;
		/* The look at the target is under way while the next item is fetched. */
		if (key != NO_KEY && claim(&tags[hash(key, bits)], key))
			cached = &words[hash(key, bits) << wide];
		else if (key != NO_KEY)
			seen = peek_global(&b, word_of(&b, key));
	}
	report(&b, record, misses);
	local_barrier();

	for (u32 slot = get_local_id(0); slot < 1U << bits; slot += AQ_CL_GROUP) {
		if (tags[slot] != NO_KEY)
			update_target(&b, tags[slot],
				      wide ? ((__local u64 *)words)[slot] : words[slot],
				      peek_global(&b, word_of(&b, tags[slot])));
	}
}
