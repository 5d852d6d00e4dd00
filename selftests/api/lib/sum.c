// SPDX-License-Identifier: GPL-2.0-only
#include "sum.h"

#define DIGIT_MASK 0xffffffff

void sum_start(struct sum *sum, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);

	sum->format = f;
	sum->nr_digits = (2 * f->bias + f->fraction_bits) / 32 + 4;
	memset(sum->digits, 0, sum->nr_digits * sizeof(sum->digits[0]));
	sum->nan = sum->plus_infinity = sum->minus_infinity = false;
	sum->all_minus_zero = true;
}

void sum_add(struct sum *sum, uint64_t term)
{
	const struct float_format *f = sum->format;
	const uint64_t magnitude = term & ~f->sign, normal = 1ULL << f->fraction_bits;
	const bool negative = term & f->sign;
	unsigned __int128 wide = magnitude & (normal - 1);
	unsigned int shift = 0;

	sum->all_minus_zero &= term == f->sign;
	if (magnitude >= f->infinity) {
		sum->nan |= magnitude > f->infinity;
		*(negative ? &sum->minus_infinity : &sum->plus_infinity) = true;
		return;
	}
	if (magnitude >= normal) {
		wide |= normal;
		shift = (magnitude >> f->fraction_bits) - 1;
	}
	wide <<= shift % 32;
	for (int64_t *digit = &sum->digits[shift / 32]; wide; digit++, wide >>= 32)
		*digit += negative ? -(int64_t)(wide & DIGIT_MASK) : (int64_t)(wide & DIGIT_MASK);
}

/* Multiplies by @sign, and leaves each digit in range but the last, which has the sign. */
static void carry(struct sum *sum, int sign)
{
	for (unsigned int i = 0; i < sum->nr_digits; i++)
		sum->digits[i] *= sign;
	for (unsigned int i = 0; i + 1 < sum->nr_digits; i++) {
		sum->digits[i + 1] += sum->digits[i] >> 32;
		sum->digits[i] &= DIGIT_MASK;
	}
}

static bool bit(const struct sum *sum, int n)
{
	return n >= 0 && sum->digits[n / 32] >> n % 32 & 1;
}

static bool any_bit_below(const struct sum *sum, int n)
{
	for (int i = 0; i < n / 32; i++) {
		if (sum->digits[i])
			return true;
	}
	return n > 0 && sum->digits[n / 32] & ((1LL << n % 32) - 1);
}

uint64_t sum_round(struct sum *sum)
{
	const struct float_format *f = sum->format;
	int top = (int)sum->nr_digits - 1, low;
	uint64_t sign = 0, kept = 0;

	if (sum->nan || (sum->plus_infinity && sum->minus_infinity))
		return f->nan;
	if (sum->plus_infinity || sum->minus_infinity)
		return f->infinity | (sum->minus_infinity ? f->sign : 0);

	carry(sum, 1);
	if (sum->digits[top] < 0) {
		sign = f->sign;
		carry(sum, -1);
	}
	while (top >= 0 && !sum->digits[top])
		top--;
	if (top < 0)
		return sum->all_minus_zero ? f->sign : 0;

	top = top * 32 + 63 - __builtin_clzll(sum->digits[top]);
	low = top > (int)f->fraction_bits ? top - (int)f->fraction_bits : 0;
	if (low >= 2 * f->bias)
		return sign | f->infinity;
	for (int n = top; n >= low; n--)
		kept = kept << 1 | bit(sum, n);
	if (bit(sum, low - 1) && (kept & 1 || any_bit_below(sum, low - 1)))
		kept++;
	/* The leading bit adds the last 1 to the exponent, and a carry may reach infinity. */
	return sign | (((uint64_t)low << f->fraction_bits) + kept);
}
