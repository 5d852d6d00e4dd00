// SPDX-License-Identifier: GPL-2.0-only
/* corners NAME...: cases that a random scatter does not reach. Needs two ranks or more. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "selftests/mpi/lib/ranks.h"

#define MIB ((size_t)1 << 20)

static void limit_memory(rlim_t bytes)
{
	struct rlimit limit;

	REQUIRE(!getrlimit(RLIMIT_DATA, &limit));
	limit.rlim_cur = bytes ?: limit.rlim_max;
	REQUIRE(!setrlimit(RLIMIT_DATA, &limit));
}

static size_t memory_in_use(void)
{
	FILE *file = fopen("/proc/self/status", "r");
	size_t kib = 0;
	char line[200];

	while (file && fgets(line, sizeof(line), file))
		sscanf(line, "VmData: %zu", &kib);
	REQUIRE(kib && !fclose(file));
	return kib << 10;
}

/*
 * No rank can hold the table, nor what rank 0 is sent in the second scatter. The first adds 1 to
 * every row, and the second takes every rank's batch to rank 0.
 */
static void test_table(void)
{
	const size_t rows = 4 * MIB, limit = memory_in_use() + 64 * MIB, wide = 64;
	struct atomicq_scatter add = { .op = ATOMICQ_OP_ADD, .type = ATOMICQ_F64, .row = wide };
	struct atomicq_mpi_comm *comm = new_comm(4 * MIB);
	struct atomicq_mpi_status status;
	struct atomicq_buffer *whole;
	double *table, *one;
	uint32_t *index;

	limit_memory(limit);
	REQUIRE(ranks * rows * sizeof(*table) > limit);
	REQUIRE(atomicq_buffer_create(device, ATOMICQ_MEMORY_HOST, ranks * rows * sizeof(*table),
				      &whole) == -ENOMEM);
	add.count = rows / wide;
	table = new_array(&add.target, rows * sizeof(*table));
	index = new_array(&add.index[0], add.count * sizeof(*index));
	one = new_array(&add.operand[0], sizeof(*one));
	*one = 1;
	add.operand[0].stride = add.operand[0].step = ATOMICQ_ZERO;

	for (size_t i = 0; i < add.count; i++)
		index[i] = i * ranks + rank;
	REQUIRE(!atomicq_mpi_scatter(comm, &add, &status) && status.rounds > 1);
	for (size_t i = 0; i < add.count; i++)
		index[i] = i;
	REQUIRE(!atomicq_mpi_scatter(comm, &add, &status) && status.rounds > 1);
	for (size_t i = 0; i < rows; i++)
		REQUIRE(table[i] == (rank ? 1 : 1 + ranks));

	destroy_arrays(&add);
	atomicq_mpi_comm_destroy(comm);
}

/* Rank 1 is given more and more memory. Until it has enough, exact's scratch too, nothing changes. */
static void test_out_of_memory(void)
{
	struct atomicq_scatter sum = { ATOMICQ_OP_ADD, ATOMICQ_F64, ATOMICQ_MODE_EXACT };
	struct atomicq_mpi_comm *comm = new_comm(0);
	const size_t rows = 1 << 18, before = memory_in_use();
	double *table = new_array(&sum.target, rows * sizeof(*table));
	double *values = new_array(&sum.operand[0], ranks * rows * sizeof(*values));
	int ret = -ENOMEM, scratch = 0;

	sum.count = ranks * rows;
	for (size_t i = 0; i < sum.count; i++)
		values[i] = 1;
	for (size_t limit = memory_in_use() + MIB; ret; limit += 4 * MIB) {
		REQUIRE(ret == -ENOMEM && limit < before + 200 * MIB);
		limit_memory(rank == 1 ? limit : 0);
		ret = atomicq_mpi_scatter(comm, &sum, NULL);
		limit_memory(0);
		REQUIRE(!ret || !strncmp(atomicq_mpi_last_error(), "rank 1: ", 8));
		scratch += ret && strstr(atomicq_mpi_last_error(), "scratch");
		for (size_t i = 0; i < rows; i++)
			REQUIRE(table[i] == (ret ? 0 : ranks));
	}
	REQUIRE(scratch);
	destroy_arrays(&sum);
	atomicq_mpi_comm_destroy(comm);
}

/* Rank 0 has more than 2^32 rows, of which few are touched. */
static void test_long_keys(void)
{
	const uint64_t far = ((uint64_t)1 << 32) + 5;
	struct atomicq_scatter add = { ATOMICQ_OP_ADD, ATOMICQ_U8, .count = 3,
				       .constant = { { 1 } } };
	struct atomicq_mpi_comm *comm = new_comm(0);
	uint8_t *table = new_array(&add.target, rank ? 1 : far + 1);
	uint64_t *index = new_array(&add.index[0], 3 * sizeof(*index));
	struct atomicq_mpi_status status;

	add.index_type[0] = ATOMICQ_INDEX_U64;
	index[0] = far;
	index[1] = far + ranks - 1;
	index[2] = far + ranks;
	REQUIRE(atomicq_mpi_scatter(comm, &add, &status) == -ERANGE && status.skipped == ranks);
	REQUIRE(rank || (table[far] == ranks && !table[5]));
	REQUIRE(rank != ranks - 1 || table[0] == ranks);
	destroy_arrays(&add);
	atomicq_mpi_comm_destroy(comm);
}

/* The indices are written by a job that is still waiting for its fence when the call is made. */
static void test_earlier_job(void)
{
	const struct itimerspec soon = { .it_value.tv_nsec = 200000000 };
	struct atomicq_scatter add = { ATOMICQ_OP_ADD, ATOMICQ_U32, .count = 1,
				       .constant = { { 1 } } };
	struct atomicq_mpi_comm *comm = new_comm(0);
	uint32_t *table = new_array(&add.target, sizeof(*table));
	const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	const struct atomicq_submit submit = { .fences = &timer, .nr_fences = 1 };
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_queue *queue;

	new_array(&add.index[0], sizeof(uint32_t));
	REQUIRE(!atomicq_queue_create(device, &queue) && !atomicq_cmdbuf_create(device, &cmdbuf));
	atomicq_cmdbuf_fill(cmdbuf, add.index[0].buffer, 0, 4, ATOMICQ_U32,
			    (struct atomicq_value){ 1 });
	REQUIRE(!timerfd_settime(timer, 0, &soon, NULL));
	REQUIRE(!atomicq_queue_submit(queue, cmdbuf, &submit, NULL));
	REQUIRE(!atomicq_mpi_scatter(comm, &add, NULL) && *table == (rank == 1 ? ranks : 0));

	close(timer);
	atomicq_cmdbuf_destroy(cmdbuf);
	atomicq_queue_destroy(queue);
	destroy_arrays(&add);
	atomicq_mpi_comm_destroy(comm);
}

/* A device whose jobs must run on the CPU cannot work in the GPU memory that MPI would take. */
static void test_cpu_engine(void)
{
	const struct atomicq_device_desc desc = { atomicq_device_backend(device),
						  .engine = ATOMICQ_ENGINE_CPU };
	struct atomicq_scatter add = { ATOMICQ_OP_ADD, ATOMICQ_U32, .count = 1 };
	struct atomicq_mpi_status status;
	struct atomicq_mpi_comm *comm;
	struct atomicq_device *on_cpu;
	uint32_t value = 1;

	REQUIRE(!atomicq_device_open(&desc, &on_cpu));
	REQUIRE(!atomicq_mpi_comm_create(on_cpu, MPI_COMM_WORLD, NULL, &comm));
	add.target.buffer = new_buffer(on_cpu, ATOMICQ_MEMORY_DEVICE, sizeof(value), NULL);
	add.operand[0].buffer = new_buffer(on_cpu, ATOMICQ_MEMORY_DEVICE, sizeof(value), &value);
	REQUIRE(!atomicq_mpi_scatter(comm, &add, &status) && !status.direct);
	REQUIRE(!atomicq_buffer_read(add.target.buffer, 0, &value, sizeof(value)));
	REQUIRE(value == (rank ? 0 : ranks));

	destroy_arrays(&add);
	atomicq_mpi_comm_destroy(comm);
	atomicq_device_close(on_cpu);
}

/* The launcher must end the ranks that wait for the dead one. */
static void test_death(void)
{
	struct atomicq_scatter add = { ATOMICQ_OP_ADD, ATOMICQ_U32, .count = 1 };
	struct atomicq_mpi_comm *comm = new_comm(0);

	new_array(&add.target, sizeof(uint32_t));
	if (rank == 1)
		raise(SIGKILL);
	printf("the scatter returned %d\n", atomicq_mpi_scatter(comm, &add, NULL));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} tests[] = {
		{ "table", test_table },	   { "out-of-memory", test_out_of_memory },
		{ "long-keys", test_long_keys },   { "earlier-job", test_earlier_job },
		{ "cpu-engine", test_cpu_engine }, { "death", test_death },
	};
	int ran = 0;

	start();
	for (int arg = 1; arg < argc; arg++) {
		for (size_t i = 0; i < sizeof(tests) / sizeof(*tests); i++) {
			if (strcmp(argv[arg], tests[i].name) != 0)
				continue;
			snprintf(context, sizeof(context), "%s", tests[i].name);
			tests[i].run();
			ran++;
		}
	}
	REQUIRE(ranks > 1 && ran && ran == argc - 1);
	return finish();
}
