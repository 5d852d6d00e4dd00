// SPDX-License-Identifier: GPL-2.0-only
/* Reads the input as vectors. Each value in them must survive being printed and read again. */
#include <stdlib.h>

#include "tools/conform/conform.h"
#include "tools/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(enum atomicq_type type, struct atomicq_value value)
{
	const struct value_text forms[] = { value_format(type, value),
					    value_format_hex(type, value) };
	struct atomicq_value again;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (value_parse(type, forms[i].chars, &again) || !value_equal(value, again))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct text text = { .file = fmemopen((void *)data, size, "r"), .name = "fuzz" };
	struct vectors vectors = {};

	if (vectors_read(&vectors, &text) && !*text.error)
		abort();
	for (size_t i = 0; i < vectors.count; i++)
		check_round_trip(vectors.list[i].type, vectors.list[i].before);
	free(vectors.list);
	text_close(&text);
	return 0;
}
