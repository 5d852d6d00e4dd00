/* SPDX-License-Identifier: MIT */
/* One element, as text and in memory. */
#ifndef TOOLS_VALUE_H
#define TOOLS_VALUE_H

#include <stdbool.h>

#include <atomicq.h>

struct value_text {
	char chars[40];
};

/* These return NULL, or a phrase to follow the word, such as "is out of range for". */
const char *value_parse(enum atomicq_type type, const char *word, struct atomicq_value *value);
/* The 0x is optional. */
const char *value_parse_hex(enum atomicq_type type, const char *word, struct atomicq_value *value);

/* value_parse() reads either form back as the same bits. */
struct value_text value_format(enum atomicq_type type, struct atomicq_value value);
struct value_text value_format_hex(enum atomicq_type type, struct atomicq_value value);

struct atomicq_value value_load(enum atomicq_type type, const void *from);
void value_store(enum atomicq_type type, void *to, struct atomicq_value value);

static inline bool value_equal(struct atomicq_value a, struct atomicq_value b)
{
	return a.lo == b.lo && a.hi == b.hi;
}

/* Every bit of the type's width, up to 64. */
uint64_t value_mask(enum atomicq_type type);

/* For the float types alone. */
int value_fraction_bits(enum atomicq_type type);
uint64_t value_infinity(enum atomicq_type type);
double value_to_double(enum atomicq_type type, uint64_t bits);
/* Rounds to nearest, ties to even. */
uint64_t value_from_double(enum atomicq_type type, double number);

#endif /* TOOLS_VALUE_H */
