// SPDX-License-Identifier: GPL-2.0-only
/*
 * random CASES: seeded scatters over the ranks must give the bits of one process. Every rank makes
 * the same whole problem and solves it alone, as one scatter on the cpu backend. Then it lays out
 * its own share in a way of its own, and compares every byte, the gaps too.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "selftests/common/index_types.h"
#include "selftests/common/rng.h"
#include "selftests/mpi/lib/ranks.h"

#define MAX_RANKS 64
#define GAP 0xa5

/* A rank's share, and which arrays it does without. */
struct share {
	size_t first, count;
	size_t first_row, rows;
	bool no_index, no_mask, no_old, constant[2];
};

/* All batches, end to end, in tight arrays. */
struct problem {
	struct atomicq_scatter shape;
	size_t width, row_bytes;
	int operands;
	bool has_old, distinct, large;
	struct share shares[MAX_RANKS];
	int64_t *index;
	uint8_t *mask;
	char *operand[2], *table, *table_after, *old_after;
	struct atomicq_status status;
};

static const uint64_t memories[] = { 4096, 12000, 0 };

/* Takes the ops in turn. The types come from the library too, so that new ones are covered. */
static void choose_op(struct problem *p, struct rng *rng, int number)
{
	static const enum atomicq_type floats[] = { ATOMICQ_F16, ATOMICQ_BF16, ATOMICQ_F32,
						    ATOMICQ_F64 };
	struct atomicq_scatter *shape = &p->shape;
	int ops = 1, types = 1;

	while (atomicq_name(ATOMICQ_NAMES_OP, ops))
		ops++;
	while (atomicq_name(ATOMICQ_NAMES_TYPE, types))
		types++;
	shape->op = number / 2 % ops;
	do
		shape->type = rng_below(rng, types);
	while (atomicq_op_operands(shape->op, shape->type) < 0);
	shape->mode = rng_one_in(rng, 4) ? ATOMICQ_MODE_UNORDERED : ATOMICQ_MODE_ORDERED;
	p->has_old = shape->op == ATOMICQ_OP_LOAD || rng_one_in(rng, 2);
	/* Where the order is free, one result is right only if no row is named twice... */
	p->distinct = shape->mode == ATOMICQ_MODE_UNORDERED && shape->op != ATOMICQ_OP_LOAD;

	/* ...or for the sums, which get every other case. */
	if (number % 2) {
		shape->op = rng_one_in(rng, 4) ? ATOMICQ_OP_MAD : ATOMICQ_OP_ADD;
		shape->mode = rng_below(rng, 3);
		shape->type = shape->mode == ATOMICQ_MODE_UNORDERED ? ATOMICQ_U32 :
								      RNG_PICK(rng, floats);
		p->has_old &= shape->mode == ATOMICQ_MODE_ORDERED;
		p->distinct = false;
	}
	shape->bounds = rng_below(rng, 2);
	shape->row = rng_one_in(rng, 2) ? 1 : rng_between(rng, 2, 5);
	p->operands = atomicq_op_operands(shape->op, shape->type);
	p->width = atomicq_type_size(shape->type);
	p->row_bytes = shape->row * p->width;
}

/* Batches are up to about three times what the least memory holds at once. */
static void deal(struct problem *p, struct rng *rng)
{
	const size_t most = 5000 / (4 + (p->operands + p->has_old) * p->row_bytes);
	const bool many_rows = p->distinct || p->shape.mode == ATOMICQ_MODE_EXACT ||
			       rng_one_in(rng, 2);
	const bool constant = rng_one_in(rng, 6);

	/* A sender sorts the items of a large table by ranges of rows. */
	p->large = rng_one_in(rng, 12);
	for (struct share *share = p->shares; share < p->shares + ranks; share++) {
		*share = (struct share){
			.first = p->shape.count,
			.count = rng_one_in(rng, 6) ? 0 : rng_below(rng, most),
			.first_row = p->shape.rows,
			.rows = rng_one_in(rng, 6) ? 0 : rng_below(rng, many_rows ? 2 * most : 4),
			.no_index = !p->distinct && rng_one_in(rng, 10),
			.no_mask = rng_one_in(rng, 2),
			.no_old = !p->has_old || rng_one_in(rng, 6),
			.constant = { constant || rng_one_in(rng, 6), rng_one_in(rng, 3) },
		};
		if (many_rows && share == p->shares + ranks / 2)
			share->rows += 100;
		if (p->large)
			share->rows += rng_below(rng, (2 << 20) / ranks / p->row_bytes);
		p->shape.count += share->count;
		p->shape.rows += share->rows;
	}
}

/* Floats near 1, whose sums depend on the order; or few values, so that compares succeed. */
static char *new_values(const struct problem *p, struct rng *rng, size_t rows, bool few)
{
	const bool is_float = atomicq_type_kind(p->shape.type) == ATOMICQ_KIND_FLOAT;
	const size_t size = rows * p->row_bytes;
	char *values = malloc(size + 1);

	rng_fill(rng, values, size);
	for (char *value = values; value < values + size; value += p->width) {
		if (few)
			memset(value, *value & 1, p->width);
		else if (is_float && !rng_one_in(rng, 500))
			value[p->width - 1] = (value[p->width - 1] & 0x80) | 0x3f;
	}
	return values;
}

static void fill(struct problem *p, struct rng *rng)
{
	const size_t count = p->shape.count, rows = p->shape.rows;
	const bool few = p->operands == 2 && p->shape.op != ATOMICQ_OP_MAD;
	const bool bad = rng_one_in(rng, 3), same = rng_one_in(rng, 2);
	const size_t reach = (p->large || rng_one_in(rng, 3)) && rows > 100 ? 100 : rows ?: 1;
	const size_t gap = p->large ? rows / reach : 1;

	p->table = new_values(p, rng, rows, few);
	p->operand[0] = new_values(p, rng, count + 1, few);
	p->operand[1] = new_values(p, rng, count + 1, few);
	p->index = calloc(count + 1, sizeof(*p->index));
	p->mask = calloc(count + 1, 1);
	for (struct share *share = p->shares; share < p->shares + ranks; share++) {
		for (size_t i = share->first; i < share->first + share->count; i++) {
			p->index[i] = p->distinct ? i : rng_below(rng, reach) * gap;
			if (p->distinct && i < rows)
				p->index[i] = i * 1000003 % rows;
			if (bad && rng_one_in(rng, 20))
				p->index[i] = rng_one_in(rng, 2) ? -1 - rng_below(rng, 3) : rows;
			if (share->no_index)
				p->index[i] = i - share->first;
			p->mask[i] = share->no_mask || !rng_one_in(rng, 4) ?
					     rng_between(rng, 1, 255) :
					     0;
		}
		for (int n = 0; n < 2; n++) {
			char *values = p->operand[n] + share->first * p->row_bytes;
			char *model = same ? p->operand[n] + count * p->row_bytes : values;

			for (size_t i = 0; share->constant[n] && i < share->count * p->shape.row;
			     i++)
				memmove(values + i * p->width, model, p->width);
		}
	}
}

static char *contents(struct atomicq_buffer *buffer)
{
	char *bytes = malloc(atomicq_buffer_size(buffer) + 1);

	REQUIRE(!atomicq_buffer_read(buffer, 0, bytes, atomicq_buffer_size(buffer)));
	return bytes;
}

static void solve_alone(struct problem *p, struct atomicq_device *cpu)
{
	const size_t count = p->shape.count, bytes = count * p->row_bytes;
	const enum atomicq_memory host = ATOMICQ_MEMORY_HOST;
	struct atomicq_scatter all = p->shape;
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_queue *queue;
	int ret;

	p->old_after = memset(malloc(bytes + 1), GAP, bytes);
	all.target.buffer = new_buffer(cpu, host, all.rows * p->row_bytes, p->table);
	all.index[0].buffer = new_buffer(cpu, host, count * sizeof(*p->index), p->index);
	all.index_type[0] = ATOMICQ_INDEX_I64;
	all.mask.buffer = new_buffer(cpu, host, count, p->mask);
	for (int n = 0; n < p->operands; n++)
		all.operand[n].buffer = new_buffer(cpu, host, bytes, p->operand[n]);
	if (p->has_old)
		all.old.buffer = new_buffer(cpu, host, bytes, p->old_after);

	REQUIRE(!atomicq_queue_create(cpu, &queue) && !atomicq_cmdbuf_create(cpu, &cmdbuf));
	REQUIRE(!atomicq_cmdbuf_scatter(cmdbuf, &all));
	ret = atomicq_queue_run(queue, cmdbuf, &p->status);
	REQUIRE(!ret || ret == -ERANGE);
	p->table_after = contents(all.target.buffer);
	REQUIRE(!p->has_old || !atomicq_buffer_read(all.old.buffer, 0, p->old_after, bytes));
	atomicq_cmdbuf_destroy(cmdbuf);
	atomicq_queue_destroy(queue);
	destroy_arrays(&all);
}

struct layout {
	size_t rows, row, width;
	size_t offset, stride, step, size;
};

/* @tight has @pitch bytes from one element to the next. NULL leaves nothing but gaps. */
static char *lay_out(const struct layout *l, const char *tight, size_t pitch)
{
	char *bytes = memset(malloc(l->size + 1), GAP, l->size);

	for (size_t i = 0; tight && i < l->rows; i++)
		for (size_t j = 0; j < l->row; j++)
			memcpy(bytes + l->offset + i * l->stride + j * l->step,
			       tight + (i * l->row + j) * pitch, l->width);
	return bytes;
}

/* Tight, padded or column-major, in host or device memory. A @row of 0 is an index or a mask. */
static struct layout place(struct atomicq_array *array, struct rng *rng, size_t rows, size_t row,
			   size_t width, const void *tight, size_t pitch)
{
	struct layout l = { rows, row ?: 1, width, width * rng_below(rng, 3), .step = width };
	const int style = rng_below(rng, 4);
	char *bytes;

	if (style == 1 && row)
		array->step = l.step = 2 * width;
	l.stride = l.row * l.step;
	if (style == 2)
		array->stride = l.stride += width;
	if (style == 3 && row) {
		array->stride = l.stride = width;
		array->step = l.step = (rows + 1) * width;
	}
	array->offset = l.offset;
	l.size = l.offset + (rows ? (rows - 1) * l.stride + (l.row - 1) * l.step + width : 0);
	bytes = lay_out(&l, tight, pitch);
	array->buffer = new_buffer(device, rng_below(rng, 2), l.size, bytes);
	free(bytes);
	return l;
}

static bool holds(struct atomicq_buffer *buffer, const struct layout *l, const char *tight)
{
	char *got = contents(buffer), *wanted = lay_out(l, tight, l->width);
	bool same = !memcmp(got, wanted, l->size);

	free(wanted);
	free(got);
	return same;
}

static const struct {
	size_t size;
	bool is_signed;
} index_types[] = {
	[ATOMICQ_INDEX_U32] = { 4 }, [ATOMICQ_INDEX_I32] = { 4, true },
	[ATOMICQ_INDEX_U64] = { 8 }, [ATOMICQ_INDEX_I64] = { 8, true },
	[ATOMICQ_INDEX_U8] = { 1 },  [ATOMICQ_INDEX_I8] = { 1, true },
	[ATOMICQ_INDEX_U16] = { 2 }, [ATOMICQ_INDEX_I16] = { 2, true },
};

/* Whether each of the share's indices, cut down to @type, names the same row or stays bad. */
static bool fits(const struct problem *p, const struct share *share, enum atomicq_index_type type)
{
	const int spare = 64 - 8 * index_types[type].size;

	for (size_t i = share->first; i < share->first + share->count; i++) {
		uint64_t index = p->index[i], top = index << spare;
		uint64_t cut = index_types[type].is_signed ? (int64_t)top >> spare : top >> spare;

		if (MIN(cut, p->shape.rows) != MIN(index, p->shape.rows))
			return false;
	}
	return true;
}

static struct atomicq_mpi_status solve_together(const struct problem *p, struct rng *rng,
						struct atomicq_mpi_comm *comm)
{
	const struct share *share = &p->shares[rank];
	const size_t at = share->first * p->row_bytes, row_at = share->first_row * p->row_bytes;
	const bool bare = !share->count && rng_one_in(rng, 2);
	struct atomicq_scatter mine = p->shape;
	struct atomicq_mpi_status status;
	struct layout target, old = { 0 };

	mine.count = share->count;
	mine.rows = rng_one_in(rng, 2) ? 0 : share->rows ?: ATOMICQ_ZERO;
	target = place(&mine.target, rng, share->rows, mine.row, p->width, p->table + row_at,
		       p->width);
	do
		mine.index_type[0] = RNG_PICK(rng, all_index_types);
	while (!fits(p, share, mine.index_type[0]));
	if (!bare && !share->no_index)
		place(&mine.index[0], rng, mine.count, 0, index_types[mine.index_type[0]].size,
		      p->index + share->first, sizeof(*p->index));
	if (!bare && !share->no_mask)
		place(&mine.mask, rng, mine.count, 0, 1, p->mask + share->first, 1);
	for (int n = 0; !bare && n < p->operands; n++) {
		if (share->constant[n])
			memcpy(&mine.constant[n], p->operand[n] + at, p->width);
		else
			place(&mine.operand[n], rng, mine.count, mine.row, p->width,
			      p->operand[n] + at, p->width);
	}
	if (!bare && !share->no_old)
		old = place(&mine.old, rng, mine.count, mine.row, p->width, NULL, 0);

	REQUIRE(atomicq_mpi_scatter(comm, &mine, &status) == p->status.error);
	REQUIRE(holds(mine.target.buffer, &target, p->table_after + row_at));
	REQUIRE(!mine.old.buffer || holds(mine.old.buffer, &old, p->old_after + at));
	REQUIRE(status.skipped == p->status.skipped && status.dropped == p->status.dropped);
	REQUIRE(!status.skipped || (status.first_position < p->shares[status.first_rank].count &&
				    p->shares[status.first_rank].first + status.first_position ==
					    p->status.first_position));
	destroy_arrays(&mine);
	return status;
}

int main(int argc, char **argv)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_CPU };
	const uint64_t seed = strtoull(getenv("ATOMICQ_TEST_SEED") ?: "1", NULL, 0);
	int cases = argc > 1 ? atoi(argv[1]) : 100, in_rounds[3] = { 0 }, direct = 0;
	struct atomicq_mpi_comm *comms[3];
	struct atomicq_device *cpu;

	start();
	REQUIRE(ranks <= MAX_RANKS && !atomicq_device_open(&desc, &cpu));
	for (int i = 0; i < 3; i++)
		comms[i] = new_comm(memories[i]);

	struct rng shared = { seed * 1000 + ranks }, own = { rng_next(&shared) + rank };

	for (int number = 0; number < cases; number++) {
		const int memory = rng_below(&shared, 4) % 3;
		struct atomicq_mpi_status status;
		struct problem p = { 0 };

		choose_op(&p, &shared, number);
		snprintf(context, sizeof(context), "seed %" PRIu64 ", case %d, %s %s.%s", seed,
			 number, atomicq_name(ATOMICQ_NAMES_MODE, p.shape.mode),
			 atomicq_name(ATOMICQ_NAMES_OP, p.shape.op),
			 atomicq_name(ATOMICQ_NAMES_TYPE, p.shape.type));
		deal(&p, &shared);
		fill(&p, &shared);
		solve_alone(&p, cpu);
		status = solve_together(&p, &own, comms[memory]);
		in_rounds[p.shape.mode] += status.rounds > 1;
		direct += status.direct;
		free(p.index);
		free(p.mask);
		free(p.operand[0]);
		free(p.operand[1]);
		free(p.table);
		free(p.table_after);
		free(p.old_after);
	}
	if (!rank)
		printf("%d cases; in rounds: %d ordered, %d unordered, %d exact; %d direct\n",
		       cases, in_rounds[0], in_rounds[1], in_rounds[2], direct);

	for (int i = 0; i < 3; i++)
		atomicq_mpi_comm_destroy(comms[i]);
	atomicq_device_close(cpu);
	return finish();
}
