// SPDX-License-Identifier: GPL-2.0-only
/* The cuda backend beside a caller that uses CUDA itself. */
#include <errno.h>

#include <kselftest_harness.h>

#include "lib/random_jobs.h"
#include "selftests/api/lib/generate.h"

ON_ONE_PATH(context, cuda, PATH_CUDA);

static int open_rig(struct rig *rig, struct atomicq_device_desc desc)
{
	int err;

	desc.backend = ATOMICQ_BACKEND_CUDA;
	*rig = (struct rig){ .path = PATH_CUDA, .engine = ATOMICQ_ENGINE_CUDA };
	err = atomicq_device_open(&desc, &rig->device);
	return err ? err : atomicq_queue_create(rig->device, &rig->queue);
}

/* A small job and a large one, each from this very thread. */
static void run_both_sizes(struct random_jobs *jobs, struct atomicq_queue *queue)
{
	const struct atomicq_submit here = { .flags = ATOMICQ_SUBMIT_WAIT };

	for (unsigned int commands = 3; commands <= 300; commands *= 100) {
		random_jobs_generate(jobs, commands, 4);
		random_jobs_check(jobs, new_job(queue, jobs->cmdbuf, &here));
	}
}

TEST_F(context, leaves_the_current_one_alone)
{
	struct atomicq_buffer *buffer;
	struct random_jobs jobs;
	void *own;

	MUST(atomicq_buffer_create(self->rig.device, ATOMICQ_MEMORY_DEVICE, 16, &buffer));
	ASSERT_EQ(0, rig_run(&self->rig, one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1),
			     NULL));
	EXPECT_EQ(NULL, gpu_context());

	random_jobs_open(&jobs, &self->rig, GPU_PAGEABLE, 4096);
	own = gpu_context_create();
	run_both_sizes(&jobs, self->rig.queue);
	EXPECT_EQ(own, gpu_context());
}

/* A sort's blocks wait for each other, and here most of them would never start. */
TEST_F(context, sorts_on_a_part_of_the_gpu)
{
	const struct scatter_spec spec = { ATOMICQ_OP_ADD, ATOMICQ_F32, .count = 1 << 20,
					   .rows = 99999, .place = PLACE_DEVICE };
	void *context = gpu_small_context_create();
	struct scenario *scenario;
	struct rig rig;

	if (!context)
		TEST_SKIP(return, "it needs a driver for CUDA 12.4");
	MUST(open_rig(&rig, (struct atomicq_device_desc){ .cuda_context = context }));
	scenario = scenario_create(&rig, 16 << 20);
	generate_scatter(scenario, &spec);
	scenario_check(scenario);
	EXPECT_TRUE(scenario_used(scenario, "fold"));
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F(context, works_in_the_callers)
{
	void *own = gpu_context_create();
	void *stream = gpu_stream_create();
	struct atomicq_buffer *buffer;
	struct atomicq_queue *queue;
	struct random_jobs jobs;
	struct rig rig;

	MUST(open_rig(&rig, (struct atomicq_device_desc){ .cuda_context = own }));
	random_jobs_open(&jobs, &rig, GPU_DEVICE, 4096);
	run_both_sizes(&jobs, rig.queue);
	run_both_sizes(&jobs, queue_on(rig.device, stream));

	/* The fixture's device is in the primary context. */
	EXPECT_EQ(-EINVAL, atomicq_buffer_wrap(self->rig.device, jobs.memory, 16, &buffer));
	EXPECT_NE(NULL, strstr(atomicq_last_error(), "another CUDA context"));
	EXPECT_EQ(-EINVAL, atomicq_queue_create_on_stream(self->rig.device, stream, &queue));
	EXPECT_NE(NULL, strstr(atomicq_last_error(), "CUDA context"));
}

TEST_F(context, names_a_missing_gpu)
{
	struct rig rig;

	EXPECT_EQ(-ENODEV, open_rig(&rig, (struct atomicq_device_desc){ .cuda_device = 999 }));
	EXPECT_NE(NULL, strstr(atomicq_last_error(), "no GPU 999"));
}

TEST_F(context, survives_bad_indices)
{
	enum {
		COUNT = 1 << 20,
		GOOD = 77
	};
	uint32_t *indices = gpu_alloc(GPU_PINNED, COUNT * sizeof(*indices));
	uint32_t *word = gpu_alloc(GPU_DEVICE, sizeof(*word));
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(self->rig.device);
	struct atomicq_status status;

	for (uint32_t i = GOOD; i < COUNT; i++)
		indices[i] = i << 11 | 1;
	append_count(cmdbuf, wrap(self->rig.device, word, sizeof(*word)),
		     wrap(self->rig.device, indices, COUNT * sizeof(*indices)), COUNT);
	ASSERT_EQ(-ERANGE, rig_run(&self->rig, cmdbuf, &status));
	EXPECT_EQ(COUNT - GOOD, status.skipped);
	EXPECT_EQ(GOOD, status.first_position);

	gpu_double(NULL, word);
	EXPECT_EQ(2 * GOOD, gpu_read_u32(word));
}

/* These unordered scatters have one right answer, with sm_90's instructions or without. */
TEST_F(context, portable_code_gives_the_same_bits)
{
	enum {
		COUNT = 1 << 16,
		ROW = 8,
		ROWS = 1000
	};
	static const enum atomicq_type types[] = { ATOMICQ_F16, ATOMICQ_BF16, ATOMICQ_F32,
						   ATOMICQ_B128 };
	const size_t size = ROWS * ROW * sizeof(struct atomicq_value);
	uint32_t *indices = gpu_alloc(GPU_PINNED, COUNT * sizeof(*indices));
	struct rig rigs[2] = { self->rig };
	struct rng rng = { test_seed() };

	ASSERT_EQ(0, setenv("ATOMICQ_CUDA_PORTABLE", "1", 1));
	MUST(open_rig(&rigs[1], (struct atomicq_device_desc){}));
	for (uint32_t i = 0; i < COUNT; i++)
		indices[i] = rng_below(&rng, ROWS);

	for (unsigned int t = 0; t < ARRAY_SIZE(types); t++) {
		uint8_t *tables[2];

		for (unsigned int i = 0; i < 2; i++) {
			struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(rigs[i].device);
			struct atomicq_scatter scatter = {
				.op = types[t] == ATOMICQ_B128 ? ATOMICQ_OP_EXCHANGE :
								 ATOMICQ_OP_ADD,
				.type = types[t],
				.mode = ATOMICQ_MODE_UNORDERED,
				.count = COUNT,
				.row = ROW,
				.index[0].buffer =
					wrap(rigs[i].device, indices, COUNT * sizeof(*indices)),
				/* A power of two in each float type, so that no sum is rounded. */
				.constant[0].lo = types[t] == ATOMICQ_F32 ? 0x40000000 : 0x4000,
			};

			tables[i] = gpu_alloc(GPU_PINNED, size);
			scatter.target.buffer = wrap(rigs[i].device, tables[i], size);
			MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
			ASSERT_EQ(0, rig_run(&rigs[i], cmdbuf, NULL));
		}
		EXPECT_NE(0, *(uint32_t *)tables[1]);
		EXPECT_EQ(0, memcmp(tables[0], tables[1], size));
	}
}

PATH_MAIN
