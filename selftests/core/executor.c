// SPDX-License-Identifier: GPL-2.0-only
/*
 * The library over a GPU executor that is not CUDA's. This one lacks exact sums,
 * and the addresses of its own memory point to nothing. It takes the place
 * of the plug-in, since the program is linked statically and has its own loader.
 */
#include <kselftest_harness.h>

#include "lib/base/plugin.h"
#include "lib/executor.h"
#include "selftests/common/cleanup.h"
#include "selftests/common/must.h"

#define OPAQUE (1ULL << 62)

static struct aq_executor *cpu;
static unsigned int jobs_run;

static int other_open(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		      struct aq_error *error)
{
	static struct aq_executor other = { .name = "another GPU" };

	other.ops = aq_plugin_symbol(NULL, NULL, &(const char *){ NULL });
	*executor = &other;
	return aq_cpu_executor.open(desc, &cpu, error);
}

static void other_close(struct aq_executor *executor)
{
	aq_cpu_executor.close(cpu);
}

static int other_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		       struct aq_error *error)
{
	const int ret = aq_cpu_executor.alloc(cpu, size, device, address, error);

	*address += device ? OPAQUE : 0;
	return ret;
}

static void other_free(struct aq_executor *executor, u64 address, u64 size, bool device)
{
	aq_cpu_executor.free(cpu, address - (device ? OPAQUE : 0), size, device);
}

static const char *other_lacks(struct aq_executor *executor, const struct aq_job *job)
{
	return job->summary.exact_count ? "it has no exact sums" : NULL;
}

static int other_run(struct aq_executor *executor, const struct aq_job *job,
		     struct aq_results *results, struct aq_error *error)
{
	struct aq_job own = *job;
	struct aq_slot slots[4];

	REQUIRE(job->nr_slots <= AQ_COUNT(slots) && !other_lacks(executor, job));
	for (u32 n = 0; n < job->nr_slots; n++) {
		slots[n] = job->slots[n];
		slots[n].base -= slots[n].memory == AQ_MEM_ENGINE ? OPAQUE : 0;
	}
	own.slots = slots;
	jobs_run++;
	return aq_cpu_executor.run(cpu, &own, results, error);
}

const void *aq_plugin_symbol(const char *file, const char *symbol, const char **cause)
{
	static struct aq_executor_ops ops = {
		.version = AQ_VERSION,
		.open = other_open,
		.close = other_close,
		.alloc = other_alloc,
		.free = other_free,
		.lacks = other_lacks,
		.run = other_run,
	};

	ops.strategies = aq_cpu_executor.strategies;
	*cause = NULL;
	return &ops;
}

FIXTURE(other)
{
	struct atomicq_device *device;
	struct atomicq_queue *queue;
};

FIXTURE_SETUP(other)
{
	MUST(atomicq_device_open(&(struct atomicq_device_desc){ ATOMICQ_BACKEND_CUDA },
				 &self->device));
	self->queue = new_queue(self->device);
}

FIXTURE_TEARDOWN(other)
{
	destroy_tracked();
	atomicq_device_close(self->device);
}

static struct atomicq_cmdbuf *add_one(struct atomicq_device *device, struct atomicq_buffer *buffer,
				      enum atomicq_mode mode)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	MUST(atomicq_cmdbuf_scatter(cmdbuf, &(struct atomicq_scatter){
						    .op = ATOMICQ_OP_ADD,
						    .type = ATOMICQ_F32,
						    .mode = mode,
						    .count = 1,
						    .target = { buffer },
						    .constant = { atomicq_value_f32(1) },
					    }));
	return cmdbuf;
}

static float contents(struct atomicq_buffer *buffer)
{
	float number;

	MUST(atomicq_buffer_read(buffer, 0, &number, sizeof(number)));
	return number;
}

TEST_F(other, its_addresses_are_never_followed)
{
	struct atomicq_buffer *buffer = new_buffer(self->device, ATOMICQ_MEMORY_DEVICE, 4);

	MUST(atomicq_buffer_write(buffer, 0, &(float){ 2 }, 4));
	MUST(atomicq_queue_run(self->queue, add_one(self->device, buffer, 0), NULL));
	EXPECT_TRUE(contents(buffer) == 3);
	EXPECT_EQ(3, jobs_run);
}

TEST_F(other, what_it_lacks_falls_back)
{
	struct atomicq_buffer *buffer = new_buffer(self->device, ATOMICQ_MEMORY_HOST, 4);
	struct atomicq_status status;
	uint64_t count;

	MUST(atomicq_queue_run(self->queue, add_one(self->device, buffer, ATOMICQ_MODE_EXACT),
			       &status));
	EXPECT_EQ(ATOMICQ_ENGINE_CPU, status.engine);
	EXPECT_EQ(ATOMICQ_REASON_UNSUPPORTED, status.reason);
	EXPECT_TRUE(contents(buffer) == 1);
	MUST(atomicq_device_query(
		self->device, ATOMICQ_PARAM_JOBS_BY_REASON + ATOMICQ_REASON_UNSUPPORTED, &count));
	EXPECT_EQ(1, count);
}

TEST_F(other, or_is_refused_by_name)
{
	const struct atomicq_submit demand = { .engine = ATOMICQ_ENGINE_CUDA };

	for (int memory = ATOMICQ_MEMORY_HOST; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		struct atomicq_buffer *buffer = new_buffer(self->device, memory, 4);

		EXPECT_EQ(-EOPNOTSUPP,
			  atomicq_queue_submit(
				  self->queue, add_one(self->device, buffer, ATOMICQ_MODE_EXACT),
				  memory == ATOMICQ_MEMORY_HOST ? &demand : NULL, NULL));
		EXPECT_NE(NULL, strstr(atomicq_last_error(), "it has no exact sums"));
		EXPECT_TRUE(contents(buffer) == 0);
	}
}

TEST_HARNESS_MAIN
