// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli.h"
#include "tools/value.h"

/* The powers of ten between which a float prints without an exponent. */
#define PLAIN_MIN (-4)
#define PLAIN_MAX 15

struct atomicq_value value_load(enum atomicq_type type, const void *from)
{
	struct atomicq_value value = {};

	memcpy(&value, from, atomicq_type_size(type));
	return value;
}

void value_store(enum atomicq_type type, void *to, struct atomicq_value value)
{
	memcpy(to, &value, atomicq_type_size(type));
}

uint64_t value_mask(enum atomicq_type type)
{
	int size = atomicq_type_size(type);

	return size >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * size) - 1;
}

static uint64_t sign_bit(enum atomicq_type type)
{
	return value_mask(type) / 2 + 1;
}

uint64_t value_from_double(enum atomicq_type type, double number)
{
	struct atomicq_value value;

	/* The one NaN that arithmetic yields, in f64 too. */
	if (isnan(number))
		return signbit(number) ? value_mask(type) : sign_bit(type) - 1;
	cli_check(atomicq_value_from_double(type, number, &value));
	return value.lo;
}

double value_to_double(enum atomicq_type type, uint64_t bits)
{
	double number;

	cli_check(atomicq_value_to_double(type, (struct atomicq_value){ bits }, &number));
	return number;
}

uint64_t value_infinity(enum atomicq_type type)
{
	return value_from_double(type, INFINITY);
}

int value_fraction_bits(enum atomicq_type type)
{
	return __builtin_ctzll(value_infinity(type));
}

static double strtod_toward(const char *word, int direction)
{
	double number;

	fesetround(direction);
	number = strtod(word, NULL);
	fesetround(FE_TONEAREST);
	return number;
}

/*
 * Going through the nearest double would round twice. Of the two doubles around
 * the decimal, the one with an odd last bit is never a tie in a narrower type,
 * so it rounds as the decimal itself does.
 */
static uint64_t round_decimal(enum atomicq_type type, const char *word)
{
	double below;

	if (type == ATOMICQ_F64)
		return value_from_double(type, strtod(word, NULL));
	below = strtod_toward(word, FE_DOWNWARD);
	if (value_load(ATOMICQ_F64, &below).lo & 1)
		return value_from_double(type, below);
	return value_from_double(type, strtod_toward(word, FE_UPWARD));
}

static const char *parse_float(enum atomicq_type type, const char *word, uint64_t *bits)
{
	char *end;

	(void)strtod(word, &end);
	/* strtod() also takes hexadecimal floats and nan(...), which would not mean what they seem. */
	if (end == word || *end || strpbrk(word, "xX("))
		return "is not a value of type";
	*bits = round_decimal(type, word);
	return NULL;
}

static const char *parse_integer(enum atomicq_type type, const char *word, uint64_t *bits)
{
	bool negative = *word == '-';
	uint64_t magnitude, max;
	char *end;

	word += negative || *word == '+';
	errno = 0;
	magnitude = strtoull(word, &end, 10);
	if (!isdigit((unsigned char)*word) || *end)
		return "is not a value of type";
	if (atomicq_type_kind(type) == ATOMICQ_KIND_SIGNED)
		max = sign_bit(type) - !negative;
	else
		max = negative ? 0 : value_mask(type);
	if (errno || magnitude > max)
		return "is out of range for";
	*bits = (negative ? -magnitude : magnitude) & value_mask(type);
	return NULL;
}

const char *value_parse_hex(enum atomicq_type type, const char *word, struct atomicq_value *value)
{
	if (!strncasecmp(word, "0x", 2))
		word += 2;
	if (!*word || word[strspn(word, "0123456789abcdefABCDEF")])
		return "is not a hexadecimal value of type";
	word += strspn(word, "0");
	if (strlen(word) > 2 * (size_t)atomicq_type_size(type))
		return "has too many bits for";

	*value = (struct atomicq_value){};
	for (; *word; word++) {
		value->hi = value->hi << 4 | value->lo >> 60;
		value->lo = value->lo << 4 |
			    (*word <= '9' ? *word - '0' : tolower(*word) - 'a' + 10);
	}
	return NULL;
}

const char *value_parse(enum atomicq_type type, const char *word, struct atomicq_value *value)
{
	if (!strncasecmp(word, "0x", 2))
		return value_parse_hex(type, word, value);

	*value = (struct atomicq_value){};
	switch (atomicq_type_kind(type)) {
	case ATOMICQ_KIND_FLOAT:
		return parse_float(type, word, &value->lo);
	case ATOMICQ_KIND_BITS:
		return "must be hexadecimal, with 0x, for";
	default:
		return parse_integer(type, word, &value->lo);
	}
}

struct value_text value_format_hex(enum atomicq_type type, struct atomicq_value value)
{
	int size = atomicq_type_size(type);
	struct value_text text;

	if (size > 8)
		sprintf(text.chars, "0x%016" PRIx64 "%016" PRIx64, value.hi, value.lo);
	else
		snprintf(text.chars, sizeof(text.chars), "0x%0*" PRIx64, 2 * size,
			 value.lo & value_mask(type));
	return text;
}

/* Finds the shortest D.DDDe+XX that reads back as @magnitude, which is finite. */
static void shortest_digits(enum atomicq_type type, uint64_t magnitude, char *out, size_t size)
{
	/* At a power of two the gap above is the wider, so the farther decimal may be the one. */
	static const int directions[] = { FE_TONEAREST, FE_UPWARD };
	double number = value_to_double(type, magnitude);

	for (int decimals = 0; decimals < DBL_DECIMAL_DIG; decimals++) {
		for (int i = 0; i < 2; i++) {
			fesetround(directions[i]);
			snprintf(out, size, "%.*e", decimals, number);
			fesetround(FE_TONEAREST);
			if (round_decimal(type, out) == magnitude)
				return;
		}
	}
}

static void format_finite(enum atomicq_type type, uint64_t magnitude, char *out)
{
	char shortest[32], digits[32];
	int exponent, count = 0;
	const char *c;

	shortest_digits(type, magnitude, shortest, sizeof(shortest));
	for (c = shortest; *c != 'e'; c++)
		if (*c != '.')
			digits[count++] = *c;
	exponent = strtol(c + 1, NULL, 10);

	if (exponent < PLAIN_MIN || exponent > PLAIN_MAX) {
		stpcpy(out, shortest);
		return;
	}
	for (int place = exponent > 0 ? exponent : 0; place >= 0 || place > exponent - count;
	     place--) {
		int digit = exponent - place;

		if (place == -1)
			*out++ = '.';
		*out++ = digit >= 0 && digit < count ? digits[digit] : '0';
	}
	*out = '\0';
}

struct value_text value_format(enum atomicq_type type, struct atomicq_value value)
{
	uint64_t bits = value.lo & value_mask(type), sign = sign_bit(type);
	int kind = atomicq_type_kind(type);
	struct value_text text = { "-" };
	char *out = text.chars + (kind != ATOMICQ_KIND_UNSIGNED && bits & sign);

	if (kind == ATOMICQ_KIND_BITS)
		return value_format_hex(type, value);
	if (kind != ATOMICQ_KIND_FLOAT)
		sprintf(out, "%" PRIu64, out == text.chars ? bits : -bits & value_mask(type));
	else if ((bits & ~sign) < value_infinity(type))
		format_finite(type, bits & ~sign, out);
	else if ((bits & ~sign) == value_infinity(type))
		stpcpy(out, "inf");
	else if ((bits & ~sign) == sign - 1)
		stpcpy(out, "nan");
	else /* no word spells this NaN's payload */
		return value_format_hex(type, value);
	return text;
}
