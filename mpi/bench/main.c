// SPDX-License-Identifier: MIT
/* Times f64 adds into a table that spans the ranks, beside MPI's own ways. Every run is checked. */

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <atomicq_mpi.h>

#include "mpi/bench/bench.h"

static const char help[] =
	"Usage: mpirun -n N atomicq-mpi-bench [OPTION]...\n"
	"Time f64 adds on the cpu backend, in millions a second over all ranks.\n"
	"The last columns divide ordered's rate by a peer's. sparse is the faster of acc-each and\n"
	"acc-index, the forms of MPI_Accumulate that send only the rows that are named. dense is\n"
	"the faster of acc-range and acc-whole, which send every row.\n"
	"\n"
	"  --adds B      2^B adds for each rank (default: 22)\n"
	"  --rows B      2^B rows for each rank (default: 22)\n"
	"  --memory B    2^B bytes of working memory for atomicq (default: 28)\n"
	"  --skip NAME   leave out a method, or a pattern of indices\n"
	"  --repeats N   the methods take turns N times, and each one's best counts (default: 5).\n"
	"                One that takes over half a second has only two turns\n";

enum method {
	ORDERED,
	UNORDERED,
	EXACT,
	ALLTOALLV,
	EACH,
	INDEXED,
	RANGE,
	WHOLE,
	NR_METHODS
};

static const struct {
	const char *name;
	enum atomicq_mode mode;
	void (*peer)(const struct problem *problem);
	bool in_window;
	unsigned int part; /* a very slow one is timed on 2^-part of the adds */
} methods[] = {
	[ORDERED] = { "ordered", ATOMICQ_MODE_ORDERED },
	[UNORDERED] = { "unordered", ATOMICQ_MODE_UNORDERED },
	[EXACT] = { "exact", ATOMICQ_MODE_EXACT },
	[ALLTOALLV] = { "alltoallv", .peer = peer_alltoallv },
	[EACH] = { "acc-each", .peer = peer_accumulate_each, true, 6 },
	[INDEXED] = { "acc-index", .peer = peer_accumulate_indexed, true },
	[RANGE] = { "acc-range", .peer = peer_accumulate_range, true },
	[WHOLE] = { "acc-whole", .peer = peer_accumulate_whole, true },
};

enum pattern {
	UNIFORM,
	SKEWED,
	LOPSIDED,
	NR_PATTERNS
};

static const char *const patterns[] = { "uniform", "skewed", "lopsided" };

static bool skipped[NR_METHODS], skipped_patterns[NR_PATTERNS];
static struct atomicq_mpi_comm_desc comm_desc;
static struct atomicq_mpi_comm *comm;
static struct atomicq_scatter scatter = {
	.op = ATOMICQ_OP_ADD,
	.type = ATOMICQ_F64,
	.index_type = { ATOMICQ_INDEX_I64 },
};

/* With huge pages, as the library's own buffers have. */
void *allocate(size_t count, size_t size)
{
	void *memory = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		errx(1, "out of memory");
	madvise(memory, count * size, MADV_HUGEPAGE);
	return memory;
}

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", atomicq_last_error());
}

static uint64_t mix(uint64_t bits)
{
	bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
	return bits ^ bits >> 32;
}

/*
 * But for uniform, the n-th most popular row gets a share of 1/n. Skewed spreads the popular rows
 * over the ranks, and lopsided leaves them on the first. Values are whole, so sums are exact.
 */
static void generate(struct problem *problem, enum pattern pattern)
{
	const uint64_t rows = (uint64_t)problem->ranks << problem->row_bits;

	for (size_t i = 0; i < problem->count; i++) {
		uint64_t bits = mix(problem->rank * problem->count + i + 1);
		uint64_t popular = pow(rows, (bits >> 11) * 0x1p-53) - 1;

		problem->index[i] = pattern == UNIFORM ? bits % rows :
				    pattern == SKEWED  ? mix(popular) % rows :
							 popular;
		problem->value[i] = mix(bits) % 1000 + 1;
	}
}

static void verify(const struct problem *problem, const double *table, const char *name)
{
	const uint64_t rows = (uint64_t)1 << problem->row_bits;
	uint64_t difference = 0;

	for (size_t i = 0; i < problem->count; i++)
		difference += (int64_t)problem->value[i] * mix(problem->index[i] + 1);
	for (uint64_t row = 0; row < rows; row++)
		difference -= (int64_t)table[row] * mix(problem->rank * rows + row + 1);
	MPI_Allreduce(MPI_IN_PLACE, &difference, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	if (difference)
		errx(1, "%s gave a wrong table", name);
}

/* Returns the rate, or 0 if atomicq refuses for its memory limit. */
static double measure(struct problem problem, enum method method)
{
	double *table = methods[method].in_window ? problem.window_table : problem.table;
	double seconds;
	int ret = 0;

	problem.count = MAX(problem.count >> methods[method].part, 1);
	scatter.count = problem.count;
	scatter.mode = methods[method].mode;
	memset(table, 0, sizeof(*table) << problem.row_bits);
	MPI_Barrier(MPI_COMM_WORLD);
	seconds = MPI_Wtime();
	if (methods[method].peer)
		methods[method].peer(&problem);
	else
		ret = atomicq_mpi_scatter(comm, &scatter, NULL);
	seconds = MPI_Wtime() - seconds;
	if (ret == -E2BIG)
		return 0;
	if (ret)
		errx(1, "%s", atomicq_mpi_last_error());
	MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	verify(&problem, table, methods[method].name);
	return (double)problem.count * problem.ranks / seconds / 1e6;
}

static void print_cell(double value, const char *instead)
{
	if (isnormal(value))
		printf(" %10.*f", value < 20 ? 2 : 0, value);
	else
		printf(" %10s", instead);
}

static void compare(struct problem *problem, enum pattern pattern, int repeats)
{
	const double slow = 2e-6 * problem->count * problem->ranks;
	double best[NR_METHODS] = { 0 };

	generate(problem, pattern);
	for (int turn = 0; turn < repeats; turn++) {
		for (int method = 0; method < NR_METHODS; method++) {
			double rate;

			if (skipped[method] || (turn >= 2 && best[method] < slow))
				continue;
			rate = measure(*problem, method);
			best[method] = MAX(best[method], rate);
		}
	}
	if (problem->rank)
		return;
	printf("%5d %-8s", problem->ranks, patterns[pattern]);
	for (int method = 0; method < NR_METHODS; method++)
		print_cell(best[method], skipped[method] ? "-" : "refused");
	print_cell(best[ORDERED] / best[ALLTOALLV], "-");
	print_cell(best[ORDERED] / MAX(best[EACH], best[INDEXED]), "-");
	print_cell(best[ORDERED] / MAX(best[RANGE], best[WHOLE]), "-");
	printf("\n");
	fflush(stdout);
}

static int number(const char *text, int limit)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > limit)
		errx(2, "expected a number from 1 to %d, not '%s'", limit, text);
	return value;
}

static bool *skip_flag(const char *name)
{
	for (int method = 0; method < NR_METHODS; method++)
		if (!strcmp(name, methods[method].name))
			return &skipped[method];
	for (int pattern = 0; pattern < NR_PATTERNS; pattern++)
		if (!strcmp(name, patterns[pattern]))
			return &skipped_patterns[pattern];
	errx(2, "no method or pattern is called '%s'", name);
}

/* Returns the repeats. */
static int read_options(int argc, char **argv, struct problem *problem)
{
	static const struct option known[] = {
		{ "adds", required_argument, NULL, 'a' },
		{ "rows", required_argument, NULL, 'r' },
		{ "memory", required_argument, NULL, 'm' },
		{ "skip", required_argument, NULL, 's' },
		{ "repeats", required_argument, NULL, 'n' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, repeats = 5;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) >= 0 && option != '?') {
		if (option == 'a')
			problem->count = (size_t)1 << number(optarg, 28);
		if (option == 'r')
			problem->row_bits = number(optarg, 28);
		if (option == 'm')
			comm_desc.max_memory = (uint64_t)1 << number(optarg, 40);
		if (option == 's')
			*skip_flag(optarg) = true;
		if (option == 'n')
			repeats = number(optarg, 1000);
		if (option == 'h')
			exit(fputs(help, stdout) < 0);
	}
	if (option == '?' || optind < argc)
		errx(2, "try --help");
	return repeats;
}

static void set_up(struct problem *problem)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_CPU };
	const size_t table_bytes = sizeof(double) << problem->row_bits, bytes = problem->count * 8;
	struct atomicq_device *device;
	MPI_Info hints;

	if (problem->count * problem->ranks > INT_MAX)
		errx(2, "the peers count all ranks' adds in an int; lower --adds");
	problem->table = allocate(table_bytes, 1);
	problem->index = allocate(bytes, 1);
	problem->value = allocate(bytes, 1);
	peers_init(problem);
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "accumulate_ordering", "none");
	MPI_Info_set(hints, "accumulate_ops", "same_op");
	MPI_Info_set(hints, "no_locks", "true");
	MPI_Win_allocate(table_bytes, sizeof(double), hints, MPI_COMM_WORLD, &problem->window_table,
			 &problem->window);
	MPI_Info_free(&hints);

	/* The peers have one thread a rank. */
	setenv("ATOMICQ_CPU_THREADS", "1", 0);
	check(atomicq_device_open(&desc, &device));
	check(atomicq_buffer_wrap(device, problem->table, table_bytes, &scatter.target.buffer));
	check(atomicq_buffer_wrap(device, problem->index, bytes, &scatter.index[0].buffer));
	check(atomicq_buffer_wrap(device, problem->value, bytes, &scatter.operand[0].buffer));
	if (atomicq_mpi_comm_create(device, MPI_COMM_WORLD, &comm_desc, &comm))
		errx(1, "%s", atomicq_mpi_last_error());
}

int main(int argc, char **argv)
{
	struct problem problem = { .count = 1 << 22, .row_bits = 22 };
	int repeats = read_options(argc, argv, &problem);

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &problem.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &problem.ranks);
	set_up(&problem);
	if (!problem.rank) {
		printf("ranks indices ");
		for (int method = 0; method < NR_METHODS; method++)
			printf(" %10s", methods[method].name);
		printf(" /alltoallv    /sparse     /dense\n");
	}
	for (int pattern = 0; pattern < NR_PATTERNS; pattern++)
		if (!skipped_patterns[pattern])
			compare(&problem, pattern, repeats);

	atomicq_mpi_comm_destroy(comm);
	MPI_Win_free(&problem.window);
	MPI_Finalize();
	return 0;
}
