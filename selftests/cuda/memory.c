// SPDX-License-Identifier: GPL-2.0-only
/* The caller's memory on the cuda backend: each kind that works, and each that is refused. */
#include <errno.h>
#include <sys/mman.h>

#include <kselftest_harness.h>

#include "lib/random_jobs.h"

ON_ONE_PATH(memory, cuda, PATH_CUDA);

/* From jobs for the resident kernel up to several batches, in a range that is crowded or roomy. */
static void run_random_jobs(const struct rig *rig, enum gpu_memory kind)
{
	static const size_t sizes[] = { 1 << 10, 4 << 20 };
	static const unsigned int lengths[] = { 1, 2, 5, 9, 31, 33, 70, 100, 600 };
	struct random_jobs jobs;

	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		random_jobs_open(&jobs, rig, kind, sizes[i]);
		for (unsigned int round = 0; round < (i ? 2 : 12); round++) {
			for (unsigned int n = 0; n < ARRAY_SIZE(lengths); n++) {
				random_jobs_generate(&jobs, lengths[n], round % 2 ? 2 : 30);
				random_jobs_check(&jobs, new_job(rig->queue, jobs.cmdbuf, NULL));
			}
		}
		random_jobs_generate(&jobs, 40000, 0);
		random_jobs_check(&jobs, new_job(rig->queue, jobs.cmdbuf, NULL));
	}
}

TEST_F(memory, device)
{
	run_random_jobs(&self->rig, GPU_DEVICE);
}

TEST_F(memory, pooled)
{
	run_random_jobs(&self->rig, GPU_POOLED);
}

TEST_F(memory, managed)
{
	run_random_jobs(&self->rig, GPU_MANAGED);
}

TEST_F(memory, pinned)
{
	run_random_jobs(&self->rig, GPU_PINNED);
}

TEST_F(memory, registered)
{
	run_random_jobs(&self->rig, GPU_REGISTERED);
}

TEST_F(memory, pageable)
{
	run_random_jobs(&self->rig, GPU_PAGEABLE);
}

/* Writing back more than was written would fault on the page between the two words. */
TEST_F(memory, only_written_bytes_come_back)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *memory = gpu_alloc(GPU_PAGEABLE, 3 * page);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(self->rig.device);
	struct atomicq_atomic atomic = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U8,
		.buffer = wrap(self->rig.device, memory, 3 * page),
		.operand[0].lo = 1,
	};
	struct atomicq_job *job;

	for (unsigned int i = 0; i < 400; i++) {
		atomic.offset = i % 2 ? page - 1 : 2 * page;
		MUST(atomicq_cmdbuf_atomic(cmdbuf, &atomic));
	}
	ASSERT_EQ(0, mprotect(memory + page, page, PROT_READ));
	job = new_job(self->rig.queue, cmdbuf, NULL);
	ASSERT_EQ(0, rig_wait(&self->rig, job, NULL));
	EXPECT_TRUE(job_used(job, "staged"));
	EXPECT_EQ(200, memory[page - 1]);
	EXPECT_EQ(200, memory[2 * page]);
}

static void must_refuse(const struct rig *rig, void *memory, size_t size, const char *cause)
{
	struct atomicq_buffer *buffer;
	const int err = atomicq_buffer_wrap(rig->device, memory, size, &buffer);

	if (err != -EINVAL || !strstr(atomicq_last_error(), cause))
		TEST_FAIL("no refusal that says \"%s\": %d (%s)", cause, err, atomicq_last_error());
}

TEST_F(memory, refuses_a_range_past_its_allocation)
{
	static const enum gpu_memory kinds[] = { GPU_DEVICE, GPU_MANAGED, GPU_PINNED,
						 GPU_REGISTERED };
	const size_t size = 2 << 20;

	for (unsigned int i = 0; i < ARRAY_SIZE(kinds); i++) {
		uint8_t *memory = gpu_alloc(kinds[i], size);

		atomicq_buffer_destroy(wrap(self->rig.device, memory + 16, size - 16));
		must_refuse(&self->rig, memory + 16, size - 15, "past the end");
	}
}

TEST_F(memory, refuses_what_cannot_be_written)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *host = gpu_alloc(GPU_PAGEABLE, 2 * page);
	size_t part;
	uint8_t *parts = gpu_map_in_parts(&part);

	atomicq_buffer_destroy(wrap(self->rig.device, parts + 16, 2 * part - 16));
	must_refuse(&self->rig, parts, 2 * part + 1, "read-only");
	must_refuse(&self->rig, parts + 3 * part, 16, "");

	ASSERT_EQ(0, mprotect(host + page, page, PROT_READ));
	must_refuse(&self->rig, host, 2 * page, "read-only");
	if (gpu_register_read_only(host, page))
		must_refuse(&self->rig, host, page, "read-only");
}

TEST_F(memory, running_out_changes_nothing)
{
	const uint64_t too_much = 1ULL << 40;
	uint32_t *word = gpu_alloc(GPU_DEVICE, sizeof(*word));
	struct atomicq_buffer *buffer = wrap(self->rig.device, word, sizeof(*word)), *local, *none;
	struct atomicq_cmdbuf *cmdbuf = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1);

	EXPECT_EQ(-ENOMEM,
		  atomicq_buffer_create(self->rig.device, ATOMICQ_MEMORY_DEVICE, too_much, &none));

	/* The job would need scratch for the whole of this table. */
	MUST(atomicq_buffer_create(self->rig.device, ATOMICQ_MEMORY_LOCAL, too_much, &local));
	append_count(cmdbuf, local, buffer, 1);
	EXPECT_EQ(-ENOMEM, atomicq_queue_run(self->rig.queue, cmdbuf, NULL));
	EXPECT_EQ(0, gpu_read_u32(word));

	EXPECT_EQ(0, rig_run(&self->rig, one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1),
			     NULL));
	EXPECT_EQ(1, gpu_read_u32(word));
}

PATH_MAIN
