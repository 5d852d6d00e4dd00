// SPDX-License-Identifier: MIT

#include <string.h>

#include "mpi/bench/bench.h"

struct sum {
	int64_t row; /* plus 1, so that 0 is a free entry */
	double value;
};

static int *sent, *sent_at, *taken, *taken_at, *cursor;
static int *keys_out, *keys_in;
static double *values_out, *values_in, *whole_table, *merged_values;
static int64_t *merged_rows;
static struct sum *sums;

void peers_init(const struct problem *problem)
{
	const size_t ranks = problem->ranks, count = problem->count;

	sent = allocate(5 * ranks, sizeof(*sent));
	sent_at = sent + ranks;
	taken = sent_at + ranks;
	taken_at = taken + ranks;
	cursor = taken_at + ranks;
	keys_out = allocate(count, sizeof(*keys_out));
	values_out = allocate(count, sizeof(*values_out));
	keys_in = allocate(count * ranks, sizeof(*keys_in));
	values_in = allocate(count * ranks, sizeof(*values_in));
	whole_table = allocate(ranks << problem->row_bits, sizeof(*whole_table));
	merged_rows = allocate(count, sizeof(*merged_rows));
	merged_values = allocate(count, sizeof(*merged_values));
	sums = allocate(2 * count, sizeof(*sums));
}

static void sort_by_owner(const struct problem *problem, const int64_t *index, const double *value,
			  size_t count)
{
	const unsigned int bits = problem->row_bits;

	memset(sent, 0, problem->ranks * sizeof(*sent));
	for (size_t i = 0; i < count; i++)
		sent[index[i] >> bits]++;
	for (int rank = 0; rank < problem->ranks; rank++)
		cursor[rank] = sent_at[rank] = rank ? sent_at[rank - 1] + sent[rank - 1] : 0;
	for (size_t i = 0; i < count; i++) {
		int slot = cursor[index[i] >> bits]++;

		keys_out[slot] = index[i] & ((1 << bits) - 1);
		values_out[slot] = value[i];
	}
}

/* It checks no index, finds an owner by a shift, and has room for whatever may arrive. */
void peer_alltoallv(const struct problem *problem)
{
	int total = 0;

	sort_by_owner(problem, problem->index, problem->value, problem->count);
	MPI_Alltoall(sent, 1, MPI_INT, taken, 1, MPI_INT, MPI_COMM_WORLD);
	for (int rank = 0; rank < problem->ranks; rank++) {
		taken_at[rank] = total;
		total += taken[rank];
	}
	MPI_Alltoallv(keys_out, sent, sent_at, MPI_INT, keys_in, taken, taken_at, MPI_INT,
		      MPI_COMM_WORLD);
	MPI_Alltoallv(values_out, sent, sent_at, MPI_DOUBLE, values_in, taken, taken_at, MPI_DOUBLE,
		      MPI_COMM_WORLD);
	for (int i = 0; i < total; i++)
		problem->table[keys_in[i]] += values_in[i];
}

/* One call for each add. */
void peer_accumulate_each(const struct problem *problem)
{
	const unsigned int bits = problem->row_bits;

	MPI_Win_fence(MPI_MODE_NOPRECEDE, problem->window);
	for (size_t i = 0; i < problem->count; i++)
		MPI_Accumulate(&problem->value[i], 1, MPI_DOUBLE, problem->index[i] >> bits,
			       problem->index[i] & ((1 << bits) - 1), 1, MPI_DOUBLE, MPI_SUM,
			       problem->window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, problem->window);
}

/* Returns how many rows there are. The count is a power of two. */
static size_t merge_repeats(const struct problem *problem)
{
	const size_t mask = 2 * problem->count - 1;
	size_t merged = 0;

	for (size_t i = 0; i < problem->count; i++) {
		int64_t row = problem->index[i] + 1;
		size_t at = (row * 0x9e3779b97f4a7c15 >> 32) & mask;

		while (sums[at].row && sums[at].row != row)
			at = (at + 1) & mask;
		sums[at] = (struct sum){ row, sums[at].value + problem->value[i] };
	}
	for (size_t at = 0; at <= mask; at++) {
		if (!sums[at].row)
			continue;
		merged_rows[merged] = sums[at].row - 1;
		merged_values[merged++] = sums[at].value;
		sums[at] = (struct sum){ 0 };
	}
	return merged;
}

/* One call for each owner. MPI forbids a target's datatype to name an element twice. */
void peer_accumulate_indexed(const struct problem *problem)
{
	sort_by_owner(problem, merged_rows, merged_values, merge_repeats(problem));
	MPI_Win_fence(MPI_MODE_NOPRECEDE, problem->window);
	for (int n = 0; n < problem->ranks; n++) {
		int owner = (problem->rank + n) % problem->ranks;
		MPI_Datatype rows;

		if (!sent[owner])
			continue;
		MPI_Type_create_indexed_block(sent[owner], 1, keys_out + sent_at[owner], MPI_DOUBLE,
					      &rows);
		MPI_Type_commit(&rows);
		MPI_Accumulate(values_out + sent_at[owner], sent[owner], MPI_DOUBLE, owner, 0, 1,
			       rows, MPI_SUM, problem->window);
		MPI_Type_free(&rows);
	}
	MPI_Win_fence(MPI_MODE_NOSUCCEED, problem->window);
}

/* Sums in a copy of one owner's rows at a time. Each fence frees that copy for the next. */
void peer_accumulate_range(const struct problem *problem)
{
	const size_t rows = (size_t)1 << problem->row_bits;

	sort_by_owner(problem, problem->index, problem->value, problem->count);
	MPI_Win_fence(MPI_MODE_NOPRECEDE, problem->window);
	for (int n = 0; n < problem->ranks; n++) {
		int owner = (problem->rank + n) % problem->ranks;

		memset(whole_table, 0, rows * sizeof(*whole_table));
		for (int i = sent_at[owner]; i < sent_at[owner] + sent[owner]; i++)
			whole_table[keys_out[i]] += values_out[i];
		MPI_Accumulate(whole_table, rows, MPI_DOUBLE, owner, 0, rows, MPI_DOUBLE, MPI_SUM,
			       problem->window);
		MPI_Win_fence(n == problem->ranks - 1 ? MPI_MODE_NOSUCCEED : 0, problem->window);
	}
}

/* Sums in a copy of the whole table, which only works if one rank can hold that. */
void peer_accumulate_whole(const struct problem *problem)
{
	const size_t rows = (size_t)1 << problem->row_bits;

	memset(whole_table, 0, problem->ranks * rows * sizeof(*whole_table));
	for (size_t i = 0; i < problem->count; i++)
		whole_table[problem->index[i]] += problem->value[i];
	MPI_Win_fence(MPI_MODE_NOPRECEDE, problem->window);
	for (int n = 0; n < problem->ranks; n++) {
		int owner = (problem->rank + n) % problem->ranks;

		MPI_Accumulate(whole_table + owner * rows, rows, MPI_DOUBLE, owner, 0, rows,
			       MPI_DOUBLE, MPI_SUM, problem->window);
	}
	MPI_Win_fence(MPI_MODE_NOSUCCEED, problem->window);
}
