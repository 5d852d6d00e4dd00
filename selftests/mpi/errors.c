// SPDX-License-Identifier: GPL-2.0-only
/* One rank's error is every rank's, and leaves the table alone. Needs three ranks or more. */
#include <dlfcn.h>
#include <stdbool.h>

#include "selftests/mpi/lib/ranks.h"

#define ROWS 64
#define COUNT 300
#define CULPRIT 1

static struct atomicq_mpi_comm *comm;
static struct atomicq_scatter good = { .op = ATOMICQ_OP_ADD, .type = ATOMICQ_F64, .count = COUNT };
static double *table, *old;
static uint32_t *indices;

/* The library's calls come here first. When this counts down to 0, one fails. */
static int countdown;

static bool fails_now(void)
{
	return countdown && !--countdown;
}

int atomicq_buffer_create(struct atomicq_device *owner, enum atomicq_memory memory, uint64_t size,
			  struct atomicq_buffer **buffer)
{
	typeof(atomicq_buffer_create) *real = dlsym(RTLD_NEXT, __func__);

	return fails_now() ? -ENOMEM : real(owner, memory, size, buffer);
}

/* The kernel backend limits a job's elements. Unless this is 0, so does every backend. */
static uint64_t max_work, work;

int atomicq_device_query(struct atomicq_device *owner, enum atomicq_param param, uint64_t *value)
{
	typeof(atomicq_device_query) *real = dlsym(RTLD_NEXT, __func__);
	int ret = real(owner, param, value);

	if (param == ATOMICQ_PARAM_MAX_WORK && max_work)
		*value = max_work;
	return ret;
}

int atomicq_cmdbuf_scatter(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_scatter *scatter)
{
	typeof(atomicq_cmdbuf_scatter) *real = dlsym(RTLD_NEXT, __func__);

	work = (atomicq_cmdbuf_length(cmdbuf) ? work : 0) + scatter->count * (scatter->row ?: 1);
	REQUIRE(!max_work || work <= max_work);
	return real(cmdbuf, scatter);
}

int atomicq_queue_submit(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			 const struct atomicq_submit *submit, struct atomicq_job **job)
{
	typeof(atomicq_queue_submit) *real = dlsym(RTLD_NEXT, __func__);

	return fails_now() ? -ENOMEM : real(queue, cmdbuf, submit, job);
}

static void require_same_error(int ret)
{
	char mine[500], first[sizeof(mine)] = "";

	snprintf(mine, sizeof(mine), "%d %s", ret, ret ? atomicq_mpi_last_error() : "");
	if (!rank)
		snprintf(first, sizeof(first), "%s", mine);
	MPI_Bcast(first, sizeof(first), MPI_CHAR, 0, MPI_COMM_WORLD);
	REQUIRE(!strcmp(mine, first));
}

static void clear(void)
{
	memset(table, 0, ROWS * sizeof(*table));
	for (int i = 0; i < COUNT; i++)
		old[i] = -1;
}

static void require_unchanged(void)
{
	for (int i = 0; i < ROWS; i++)
		REQUIRE(table[i] == 0);
	for (int i = 0; i < COUNT; i++)
		REQUIRE(old[i] == -1);
}

/* Whatever went before, the next scatter works. */
static void require_working(void)
{
	double sum = 0;

	clear();
	REQUIRE(!atomicq_mpi_scatter(comm, &good, NULL));
	for (int i = 0; i < ROWS; i++)
		sum += table[i];
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(sum == COUNT * ranks);
}

static void refused(const struct atomicq_scatter *scatter, int error, const char *cause)
{
	int ret;

	snprintf(context, sizeof(context), "%s", cause);
	clear();
	ret = atomicq_mpi_scatter(comm, scatter, NULL);
	REQUIRE(ret == error && strstr(atomicq_mpi_last_error(), cause));
	require_same_error(ret);
	require_unchanged();
}

/* Only the culprit makes the change. */
#define REFUSED(change, error, cause)                                       \
	do {                                                                \
		struct atomicq_scatter s = good;                            \
                                                                            \
		if (rank == CULPRIT)                                        \
			(change);                                           \
		refused(&s, error, cause);                                  \
		REQUIRE(!strncmp(atomicq_mpi_last_error(), "rank 1: ", 8)); \
	} while (0)

static void test_arguments(void)
{
	struct atomicq_buffer *local = new_buffer(device, ATOMICQ_MEMORY_LOCAL, 8 * COUNT, NULL);
	const struct atomicq_image line = { ATOMICQ_DIM_1D, { ROWS } };
	struct atomicq_buffer *read_only;

	REFUSED(s.op = ATOMICQ_OP_SUB, -EINVAL, "its op differs");
	REFUSED(s.type = ATOMICQ_U64, -EINVAL, "its type differs");
	REFUSED(s.mode = ATOMICQ_MODE_UNORDERED, -EINVAL, "its mode differs");
	REFUSED(s.scope = ATOMICQ_SCOPE_SYSTEM, -EINVAL, "its scope differs");
	REFUSED(s.order = ATOMICQ_ORDER_SEQ_CST, -EINVAL, "its order differs");
	REFUSED(s.bounds = ATOMICQ_BOUNDS_DROP, -EINVAL, "its bounds differs");
	REFUSED((s.row = 2, s.count = 1), -EINVAL, "its row differs");
	REFUSED(s.op = ATOMICQ_OP_XOR, -EINVAL, "not defined on f64");
	REFUSED(s.count++, -EINVAL, "past the end");
	REFUSED(s.rows = ROWS + 1, -EINVAL, "past the end");
	REFUSED(s.target.buffer = NULL, -EINVAL, "target is missing");
	REFUSED(s.old = s.operand[0], -EINVAL, "overlaps");
	REFUSED(s.reserved[sizeof(s.reserved) / 8 - 1] = 1, -EINVAL, "reserved");
	REFUSED(s.image = line, -EOPNOTSUPP, "an image");
	REFUSED(s.source = s.index[0], -EOPNOTSUPP, "a source");
	REFUSED(s.target.buffer = local, -EINVAL, "a local buffer");
	REFUSED(s.operand[0].buffer = local, -EINVAL, "a local buffer");
	REFUSED(s.index[0].buffer = local, -EINVAL, "a local buffer");
	/* With no batch of its own, a rank still has to write its rows. */
	if (atomicq_device_backend(device) != ATOMICQ_BACKEND_KERNEL) {
		REQUIRE(!atomicq_buffer_wrap_const(device, table, 8 * ROWS, &read_only));
		REFUSED((s.target.buffer = read_only, s.count = 0), -EINVAL, "is read-only");
		atomicq_buffer_destroy(read_only);
	}
	refused(rank == CULPRIT ? NULL : &good, -EINVAL, "rank 1: scatter is NULL");
	require_working();
	atomicq_buffer_destroy(local);
}

static void test_limits(void)
{
	struct atomicq_scatter hot = good, wide = good;

	hot.mode = ATOMICQ_MODE_EXACT;
	hot.old.buffer = NULL;
	hot.index[0].stride = ATOMICQ_ZERO;
	refused(&hot, -E2BIG, "but a max_memory of 4096 has room for");
	wide.count = 1;
	wide.row = COUNT;
	refused(&wide, -E2BIG, "too much for a max_memory of 4096");
	require_working();
}

/* A window of masked positions is long, and packing two operands is twice its work. */
static void test_max_work(void)
{
	struct atomicq_scatter mad = good;
	struct atomicq_mpi_comm *limited;

	snprintf(context, sizeof(context), "max_work");
	mad.op = ATOMICQ_OP_MAD;
	mad.operand[1] = mad.operand[0];
	new_array(&mad.mask, COUNT);
	mad.mode = ATOMICQ_MODE_UNORDERED;
	max_work = COUNT;
	limited = new_comm(0);
	REQUIRE(!atomicq_mpi_scatter(limited, &mad, NULL));
	max_work = 0;
	atomicq_mpi_comm_destroy(limited);
	atomicq_buffer_destroy(mad.mask.buffer);
}

static void test_create(void)
{
	const struct atomicq_mpi_comm_desc small = { .max_memory = 4095 };
	const struct atomicq_mpi_comm_desc later = { .reserved[6] = 1 };
	const bool culprit = rank == CULPRIT;

	snprintf(context, sizeof(context), "creating");
	for (int fault = 0; fault < 4; fault++) {
		struct atomicq_mpi_comm *made = comm,
					**result = culprit && fault == 3 ? NULL : &made;
		const struct atomicq_mpi_comm_desc *descs[4] = { &small, &later };
		int ret = atomicq_mpi_comm_create(culprit && fault == 2 ? NULL : device,
						  MPI_COMM_WORLD, culprit ? descs[fault] : NULL,
						  result);

		REQUIRE(ret == -EINVAL && (!result || !made));
		require_same_error(ret);
	}
	REQUIRE(atomicq_mpi_comm_create(device, MPI_COMM_NULL, NULL, NULL) == -EINVAL);
	REQUIRE(atomicq_mpi_scatter(NULL, &good, NULL) == -EINVAL);
	atomicq_mpi_comm_destroy(NULL);
}

/* Fails each allocation and each job of one rank in turn, until there is none left to fail. */
static void test_failures(const struct atomicq_scatter *scatter)
{
	int clean = 0, midway = 0, ret;

	for (int nth = 1;; nth += 1 + nth / 8) {
		atomicq_mpi_comm_destroy(comm);
		comm = new_comm(4096);
		snprintf(context, sizeof(context), "mode %d, failure %d", scatter->mode, nth);
		clear();
		countdown = rank == CULPRIT ? nth : 0;
		ret = atomicq_mpi_scatter(comm, scatter, NULL);
		REQUIRE(rank != CULPRIT || !ret == !!countdown);
		countdown = 0;
		require_same_error(ret);
		if (!ret)
			break;
		REQUIRE(ret == -EIO || (ret == -ENOMEM && !midway));
		if (ret == -ENOMEM)
			require_unchanged();
		clean += ret == -ENOMEM;
		if (ret == -EIO && !midway++)
			require_working();
	}
	/* At least the three areas, and the first window's packing. */
	REQUIRE(clean >= 4 && midway);
}

int main(void)
{
	struct atomicq_scatter exact;
	double *values;

	REQUIRE(atomicq_mpi_comm_create(NULL, MPI_COMM_WORLD, NULL, &comm) == -EINVAL);
	start();
	REQUIRE(ranks >= 3);
	/* The least of the ranks' limits holds for all. */
	comm = new_comm(rank == ranks - 1 ? 4096 : 0);
	table = new_array(&good.target, ROWS * sizeof(*table));
	old = new_array(&good.old, COUNT * sizeof(*old));
	indices = new_array(&good.index[0], COUNT * sizeof(*indices));
	values = new_array(&good.operand[0], COUNT * sizeof(*values));
	for (int i = 0; i < COUNT; i++) {
		indices[i] = i * 37 % (ROWS * ranks);
		values[i] = 1;
	}
	exact = good;
	exact.mode = ATOMICQ_MODE_EXACT;
	exact.old.buffer = NULL;

	test_arguments();
	test_limits();
	test_max_work();
	test_create();
	test_failures(&good);
	test_failures(&exact);

	REQUIRE(!finish());
	REQUIRE(atomicq_mpi_scatter(comm, &good, NULL) == -EINVAL);
	REQUIRE(strstr(atomicq_mpi_last_error(), "MPI_Finalize"));
	destroy_arrays(&good);
	atomicq_mpi_comm_destroy(comm);
	return 0;
}
