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

/*
 * Defines @name(), which atomically combines a term with the element that lies @shift bits
 * up in a word of 4 or 8 bytes. OpenCL C 1.2 needs a copy for each address space.
 *
 * Of many compare-and-swaps on one word, only one wins each round. So after a loss, a sum or
 * a product takes the element out, combines it and puts it back, until it displaces nothing.
 * That lets the losers combine their terms with each other.
 */
#define DEFINE_UPDATE(name, space)                                                           \
	AQ_FN void name(const struct aq_cl_batch *b, space void *word, u32 shift, u64 term)  \
	{                                                                                    \
		volatile space u32 *narrow = (volatile space u32 *)word;                     \
		volatile space u64 *wide = (volatile space u64 *)word;                       \
		enum aq_combine how = aq_op_combine(b->op);                                  \
		bool is_wide = aq_type_size(b->type) == 8;                                   \
		bool is_int32 = aq_type_in(b->type, AQ_ON_INT32);                            \
                                                                                             \
		if (is_int32 && how == AQ_COMBINE_ADD) {                                     \
			atomic_add(narrow, (u32)term);                                       \
		} else if (is_int32 && how == AQ_COMBINE_XOR) {                              \
			atomic_xor(narrow, (u32)term);                                       \
		} else if (b->type == ATOMICQ_I32 && how == AQ_COMBINE_MIN) {                \
			atomic_min((volatile space s32 *)word, (s32)term);                   \
		} else if (b->type == ATOMICQ_I32 && how == AQ_COMBINE_MAX) {                \
			atomic_max((volatile space s32 *)word, (s32)term);                   \
		} else if (is_wide && how == AQ_COMBINE_ADD && !aq_type_is_float(b->type)) { \
			atom_add(wide, term);                                                \
		} else {                                                                     \
			u64 seen = is_wide ? aq_peek64(wide) : aq_peek32(narrow), was, next; \
                                                                                             \
			do {                                                                 \
				u64 m = seen >> shift & aq_type_mask(b->type);               \
                                                                                             \
				was = seen;                                                  \
				next = was ^ (m ^ combine_terms(b, m, term)) << shift;       \
				if (next != was && is_wide)                                  \
					seen = atom_cmpxchg(wide, was, next);                \
				else if (next != was)                                        \
					seen = atomic_cmpxchg(narrow, (u32)was, (u32)next);  \
			} while (seen != was && !exchanges(b));                              \
			if (seen == was)                                                     \
				return;                                                      \
			do {                                                                 \
				u32 m = atomic_xchg(narrow, (u32)identity(how, b->type));    \
                                                                                             \
				term = atomic_xchg(narrow, (u32)combine_terms(b, m, term));  \
			} while (term != identity(how, b->type));                            \
		}                                                                            \
	}

DEFINE_UPDATE(update_local, __local)
DEFINE_UPDATE(update_global, __global)

AQ_FN void update_target(const struct aq_cl_batch *b, u32 key, u64 term)
{
	u64 address = key_address(b, key, 0);
	u32 within = aq_type_size(b->type) < 4 ? address % 4 : 0;

	update_global(b, aq_pointer(address - within), 8 * within, term);
}

KERNEL combine(BATCH_PARAMETERS)
{
	__local u32 tags[1 << SLOT_BITS];
	__local u32 words[1 << SLOT_BITS] __attribute__((aligned(8)));
	OPEN_BATCH();
	u32 wide = aq_type_size(b.type) == 8, bits = SLOT_BITS - wide;
	u32 end = share_end(b.share, b.items), held = NO_KEY;
	u64 sum = identity(aq_op_combine(b.op), b.type);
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
		if (held != NO_KEY) {
			u32 slot = hash(held, bits);

			if (claim(&tags[slot], held))
				update_local(&b, &words[slot << wide], 0, sum);
			else
				update_target(&b, held, sum);
		}
		held = key;
		sum = term;
	}
	report(&b, record, misses);
	local_barrier();

	for (u32 slot = get_local_id(0); slot < 1U << bits; slot += AQ_CL_GROUP) {
		if (tags[slot] != NO_KEY)
			update_target(&b, tags[slot],
				      wide ? ((__local u64 *)words)[slot] : words[slot]);
	}
}
