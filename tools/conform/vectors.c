// SPDX-License-Identifier: MIT
/* Where vectors come from: a file, or edge and random values. */
#include "tools/conform/conform.h"
#include "tools/value.h"

#define MAX_EDGES 32
#define MAX_FIELDS 4
#define MAX_RANDOM (1 << 24)

static void append(struct vectors *vectors, const struct vector *vector)
{
	vectors->list = cli_grow(vectors->list, vectors->count, sizeof(*vector));
	vectors->list[vectors->count++] = *vector;
}

static int read_vector(struct text *text, struct vector *vector)
{
	static const char *const forms[] = { "before and after", "before, one operand and after",
					     "before, two operands and after" };
	int nr_operands = text_op(text, text_word(text), &vector->op, &vector->type);
	struct atomicq_value fields[MAX_FIELDS], value;
	const char *word, *problem;
	int count;

	if (nr_operands < 0)
		return -1;
	for (count = 0; (word = text_word(text)); count++) {
		problem = value_parse_hex(vector->type, word, &value);
		if (problem)
			return text_fail(text, "'%s' %s %s", word, problem,
					 atomicq_name(ATOMICQ_NAMES_TYPE, vector->type));
		if (count < MAX_FIELDS)
			fields[count] = value;
	}
	/* A load may have an operand column like every other line; it is ignored. */
	if (count < 2 || (count != nr_operands + 2 && (nr_operands || count != 3)))
		return text_fail(text, "%s takes %s, but the line has %d value%s",
				 atomicq_name(ATOMICQ_NAMES_OP, vector->op), forms[nr_operands],
				 count, count == 1 ? "" : "s");

	vector->before = fields[0];
	for (int i = 0; i < nr_operands; i++)
		vector->operand[i] = fields[i + 1];
	vector->after = fields[count - 1];
	return 0;
}

int vectors_read(struct vectors *vectors, struct text *text)
{
	int ret;

	while ((ret = text_next_line(text)) > 0) {
		struct vector vector = { .line = text->line };

		if (read_vector(text, &vector))
			return -1;
		append(vectors, &vector);
	}
	return ret;
}

void vector_print(const struct vector *vector)
{
	enum atomicq_type type = vector->type;

	printf("%s.%s %s", atomicq_name(ATOMICQ_NAMES_OP, vector->op),
	       atomicq_name(ATOMICQ_NAMES_TYPE, type),
	       value_format_hex(type, vector->before).chars + 2);
	for (int i = 0; i < atomicq_op_operands(vector->op, type); i++)
		printf(" %s", value_format_hex(type, vector->operand[i]).chars + 2);
	printf(" %s\n", value_format_hex(type, vector->after).chars + 2);
}

uint64_t vectors_random_count(const char *text)
{
	uint64_t count = cli_number("--random", text);

	if (count > MAX_RANDOM)
		cli_die("--random can be at most %d", MAX_RANDOM);
	return count;
}

static size_t float_edges(enum atomicq_type type, struct atomicq_value *edges)
{
	int fraction = value_fraction_bits(type);
	uint64_t normal = UINT64_C(1) << fraction, inf = value_infinity(type);
	uint64_t one = value_from_double(type, 1), sign = inf + normal;
	const uint64_t magnitudes[] = {
		0,
		1,
		normal - 1,
		normal,
		one - (fraction + 1) * normal, /* added to 1, a tie */
		one - normal,
		one,
		one + 1,
		inf - 1,
		inf,
		inf + 1, /* a signalling NaN */
		inf + normal / 2,
		sign - 1,
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(magnitudes); i++)
		edges[i] = (struct atomicq_value){ magnitudes[i / 2] | (i % 2 ? sign : 0) };
	return 2 * ARRAY_SIZE(magnitudes);
}

static size_t integer_edges(enum atomicq_type type, struct atomicq_value *edges)
{
	uint64_t mask = value_mask(type), half = UINT64_C(1) << __builtin_popcountll(mask) / 2;
	/* Each is joined by its complement. */
	const uint64_t values[] = {
		0, 1, 2, half - 1, half, mask / 2, mask / 3, 0x7fffff & mask, 0xffffff & mask,
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(values); i++) {
		edges[i] = (struct atomicq_value){ values[i / 2] ^ (i % 2 ? mask : 0) };
		/* So that some differ in their upper half alone. */
		if (type == ATOMICQ_B128)
			edges[i] = (struct atomicq_value){ values[i / 4], edges[i].lo };
	}
	return 2 * ARRAY_SIZE(values);
}

static struct atomicq_value random_value(enum atomicq_type type, uint64_t *seed)
{
	struct atomicq_value value = { cli_random(seed) & value_mask(type) };

	if (type == ATOMICQ_B128)
		value.hi = cli_random(seed);
	return value;
}

/* Two unrelated values seldom match, cancel or round, so most operands lie near the memory's. */
static struct atomicq_value random_operand(enum atomicq_type type, struct atomicq_value near,
					   uint64_t *seed)
{
	struct atomicq_value value = random_value(type, seed);
	uint64_t choice = cli_random(seed), mask = value_mask(type);

	switch (choice % 4) {
	case 0:
		return value;
	case 1:
		return near;
	default:
		near.lo ^= value.lo >> (choice >> 8) % __builtin_popcountll(mask);
		near.lo ^= choice & 4 ? mask / 2 + 1 : 0;
		return near;
	}
}

static void answer(struct vectors *vectors, struct vector *vector, uint64_t *seed)
{
	vector->operand[1] = random_value(vector->type, seed);
	cli_check(atomicq_compute(vector->op, vector->type, vector->before, vector->operand[0],
				  vector->operand[1], &vector->after));
	append(vectors, vector);
}

void vectors_generate(struct vectors *vectors, enum atomicq_op op, enum atomicq_type type,
		      uint64_t random, uint64_t *seed)
{
	struct vector vector = { .op = op, .type = type };
	struct atomicq_value edges[MAX_EDGES];
	size_t count;

	if (atomicq_type_kind(type) == ATOMICQ_KIND_FLOAT)
		count = float_edges(type, edges);
	else
		count = integer_edges(type, edges);

	for (size_t i = 0; i < count * count; i++) {
		vector.before = edges[i / count];
		vector.operand[0] = edges[i % count];
		answer(vectors, &vector, seed);
	}
	while (random--) {
		vector.before = random_value(type, seed);
		vector.operand[0] = random_operand(type, vector.before, seed);
		answer(vectors, &vector, seed);
	}
}
