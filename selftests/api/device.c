// SPDX-License-Identifier: GPL-2.0-only
/* Choosing a backend, and what a device says about itself. */
#include <kselftest_harness.h>

#include "lib/objects.h"

ON_EVERY_PATH(device);

static const char *backend_name(enum atomicq_backend backend)
{
	return atomicq_name(ATOMICQ_NAMES_BACKEND, backend);
}

TEST_F(device, describes_itself)
{
	static const uint64_t always[NR_PATHS] = {
		[PATH_CPU] = ATOMICQ_FEATURE_WRAP,
		[PATH_CUDA] = ATOMICQ_FEATURE_WRAP | ATOMICQ_FEATURE_GPU | ATOMICQ_FEATURE_STREAMS,
		[PATH_OPENCL] = ATOMICQ_FEATURE_WRAP,
		[PATH_KERNEL_CPU] = ATOMICQ_FEATURE_SHARE,
		[PATH_KERNEL_RING] = ATOMICQ_FEATURE_SHARE,
	};
	struct atomicq_device *device = self->rig.device;
	uint64_t maybe = ATOMICQ_FEATURE_SYSTEM_B128, value = 7;

	if (rig_is_kernel(&self->rig) || variant->path == PATH_OPENCL)
		maybe |= ATOMICQ_FEATURE_GPU;
	EXPECT_EQ(always[variant->path] | ATOMICQ_FEATURE_MAD,
		  query(device, ATOMICQ_PARAM_FEATURES) & ~maybe);
	EXPECT_STRNE("", atomicq_device_name(device));
	EXPECT_STREQ("the caller named it", atomicq_device_why(device));

	for (int limit = ATOMICQ_PARAM_MAX_MEMORY; limit <= ATOMICQ_PARAM_MAX_WORK; limit++) {
		EXPECT_GE(query(device, limit), 64);
	}
	EXPECT_GE(query(device, ATOMICQ_PARAM_MAX_WORK), 1 << 28);
	EXPECT_FAILS(-EINVAL, "unknown parameter", atomicq_device_query(device, 0xff, &value));
	EXPECT_EQ(7, value);
}

TEST_F(device, the_environment_overrides_only_auto)
{
	const enum atomicq_backend backend = atomicq_device_backend(self->rig.device);
	const struct atomicq_device_desc named = { backend };
	struct atomicq_device *device;

	setenv("ATOMICQ_BACKEND", backend_name(backend), 1);
	MUST(atomicq_device_open(NULL, &device));
	EXPECT_EQ(backend, atomicq_device_backend(device));
	EXPECT_NE(NULL, strstr(atomicq_device_why(device), "ATOMICQ_BACKEND"));
	atomicq_device_close(device);

	setenv("ATOMICQ_BACKEND", "abacus", 1);
	EXPECT_FAILS(-EINVAL, "ATOMICQ_BACKEND: unknown backend 'abacus'",
		     atomicq_device_open(NULL, &device));
	EXPECT_NULL(device);
	MUST(atomicq_device_open(&named, &device));
	atomicq_device_close(device);
}

/* The features of @backend, or -1 if this machine lacks it. */
static int64_t features_of(enum atomicq_backend backend)
{
	const struct atomicq_device_desc desc = { backend };
	struct atomicq_device *device;
	int64_t features;

	if (atomicq_device_open(&desc, &device))
		return -1;
	features = (int64_t)query(device, ATOMICQ_PARAM_FEATURES);
	atomicq_device_close(device);
	return features;
}

TEST_F(device, auto_takes_the_first_that_meets_the_needs)
{
	static const enum atomicq_backend order[] = { ATOMICQ_BACKEND_CUDA, ATOMICQ_BACKEND_KERNEL,
						      ATOMICQ_BACKEND_CPU };
	int64_t features[ARRAY_SIZE(order)];

	/* opencl/driver.c has the case that it is for. */
	setenv("ATOMICQ_OPENCL_DEVICE", "no such device", 1);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		features[i] = features_of(order[i]);

	for (uint32_t needs = 0; needs < 2 * ATOMICQ_FEATURE_MAD; needs++) {
		const struct atomicq_device_desc desc = { .needs = needs };
		struct atomicq_device *device;
		int result = atomicq_device_open(&desc, &device);
		const char *why = result ? atomicq_last_error() : atomicq_device_why(device);
		size_t i;

		for (i = 0; i < ARRAY_SIZE(order) && (features[i] < 0 || needs & ~features[i]);
		     i++) {
			EXPECT_NE(NULL, strstr(why, backend_name(order[i])));
		}
		if (i == ARRAY_SIZE(order)) {
			EXPECT_EQ(-ENODEV, result);
			continue;
		}
		ASSERT_EQ(0, result);
		EXPECT_EQ(order[i], atomicq_device_backend(device));
		atomicq_device_close(device);
	}
}

TEST_F(device, a_named_backend_says_what_it_lacks)
{
	const bool kernel = rig_is_kernel(&self->rig);
	struct atomicq_device_desc desc = {
		.backend = atomicq_device_backend(self->rig.device),
		.needs = kernel ? ATOMICQ_FEATURE_WRAP : ATOMICQ_FEATURE_SHARE,
	};
	struct atomicq_device *device;

	EXPECT_FAILS(-EOPNOTSUPP, kernel ? "cannot wrap" : "cannot share",
		     atomicq_device_open(&desc, &device));
	desc.needs = 0;
	desc.engine = kernel ? ATOMICQ_ENGINE_CUDA : ATOMICQ_ENGINE_RING;
	EXPECT_FAILS(-EOPNOTSUPP, kernel ? "has no cuda engine" : "has no ring engine",
		     atomicq_device_open(&desc, &device));
}

static int open_with(struct atomicq_device_desc desc)
{
	struct atomicq_device *device;
	int result = atomicq_device_open(&desc, &device);

	atomicq_device_close(device);
	return result;
}

#define OPEN(...) open_with((struct atomicq_device_desc){ __VA_ARGS__ })

ON_ONE_PATH(opening, cpu, PATH_CPU);

TEST_F(opening, bad_descriptions_are_refused)
{
	EXPECT_EQ(0, OPEN(ATOMICQ_BACKEND_CPU));
	EXPECT_FAILS(-EINVAL, "unknown backend", OPEN(5));
	EXPECT_FAILS(-EINVAL, "unknown needs", OPEN(ATOMICQ_BACKEND_CPU, .needs = 1 << 20));
	EXPECT_FAILS(-EINVAL, "unknown engine", OPEN(ATOMICQ_BACKEND_CPU, .engine = 5));
	EXPECT_FAILS(-EINVAL, "reserved", OPEN(ATOMICQ_BACKEND_CPU, .reserved[0] = 1));
}

TEST_F(opening, what_is_missing_is_named)
{
	int result;

	/* No GPU is visible now, whether or not the machine has one, or the plug-in. */
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	result = OPEN(ATOMICQ_BACKEND_CUDA);
	if (result == -ENOENT) {
		EXPECT_FAILS(-ENOENT, "plug-in", result);
	} else {
		EXPECT_FAILS(-ENODEV, "NVIDIA", result);
	}

	if (access("/sys/module/atomicq", F_OK)) {
		EXPECT_FAILS(-ENODEV, "module", OPEN(ATOMICQ_BACKEND_KERNEL));
	}
}

static bool is_mapped(const char *library)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool found = false;
	char line[512];

	REQUIRE(maps);
	while (!found && fgets(line, sizeof(line), maps))
		found = strstr(line, library);
	fclose(maps);
	return found;
}

TEST_F(opening, the_cpu_backend_leaves_cuda_alone)
{
	EXPECT_TRUE(is_mapped("libatomicq.so"));
	EXPECT_FALSE(is_mapped("libatomicq-cuda.so"));
	EXPECT_FALSE(is_mapped("libcuda"));
}

TEST_F(device, null_is_an_error_and_not_a_crash)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 8), *no_buffer;
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1), *no_cmdbuf;
	struct atomicq_job *job = new_job(self->rig.queue, cmdbuf, NULL);
	struct atomicq_queue *no_queue;
	struct atomicq_server *no_server;
	struct atomicq_value value;
	uint64_t word;
	void *map;

#define EXPECT_NULL_REFUSED(call) EXPECT_FAILS(-EINVAL, "NULL", call)
	EXPECT_NULL_REFUSED(atomicq_device_open(NULL, NULL));
	EXPECT_NULL_REFUSED(atomicq_device_query(NULL, 0, &word));
	EXPECT_NULL_REFUSED(atomicq_device_query(device, 0, NULL));
	EXPECT_NULL_REFUSED(atomicq_device_scratch(NULL, &word));
	EXPECT_NULL_REFUSED(atomicq_device_scratch(device, NULL));
	EXPECT_NULL_REFUSED(atomicq_device_resolve(NULL, &word, &no_buffer, &word));
	EXPECT_NULL_REFUSED(atomicq_device_resolve(device, &word, NULL, &word));
	EXPECT_NULL_REFUSED(atomicq_device_resolve(device, &word, &no_buffer, NULL));
	EXPECT_NULL_REFUSED(atomicq_buffer_create(NULL, 0, 8, &no_buffer));
	EXPECT_NULL_REFUSED(atomicq_buffer_create(device, 0, 8, NULL));
	EXPECT_NULL_REFUSED(atomicq_buffer_wrap(NULL, &word, 8, &no_buffer));
	EXPECT_NULL_REFUSED(atomicq_buffer_import(NULL, 0, &no_buffer));
	EXPECT_NULL_REFUSED(atomicq_buffer_export(NULL));
	EXPECT_NULL_REFUSED(atomicq_buffer_map(NULL, &map));
	EXPECT_NULL_REFUSED(atomicq_buffer_map(buffer, NULL));
	EXPECT_NULL_REFUSED(atomicq_buffer_read(NULL, 0, &word, 8));
	EXPECT_NULL_REFUSED(atomicq_buffer_read(buffer, 0, NULL, 8));
	EXPECT_NULL_REFUSED(atomicq_buffer_write(buffer, 0, NULL, 8));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_create(NULL, &no_cmdbuf));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_create(device, NULL));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_copy(NULL, buffer, 0, buffer, 4, 4));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_fill(NULL, buffer, 0, 4, ATOMICQ_U8, bits(0)));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_atomic(new_cmdbuf(device), NULL));
	EXPECT_NULL_REFUSED(atomicq_cmdbuf_scatter(new_cmdbuf(device), NULL));
	EXPECT_NULL_REFUSED(atomicq_queue_create(NULL, &no_queue));
	EXPECT_NULL_REFUSED(atomicq_queue_create(device, NULL));
	EXPECT_NULL_REFUSED(atomicq_queue_reserve(NULL, cmdbuf));
	EXPECT_NULL_REFUSED(atomicq_queue_submit(NULL, cmdbuf, NULL, NULL));
	EXPECT_NULL_REFUSED(atomicq_queue_submit(self->rig.queue, NULL, NULL, NULL));
	EXPECT_NULL_REFUSED(atomicq_queue_run(NULL, cmdbuf, NULL));
	EXPECT_NULL_REFUSED(atomicq_job_wait(NULL, 0, NULL));
	EXPECT_NULL_REFUSED(atomicq_job_old(NULL, 0, &value));
	EXPECT_NULL_REFUSED(atomicq_job_old(job, 0, NULL));
	EXPECT_NULL_REFUSED(atomicq_job_export(NULL, ATOMICQ_FENCE_POLL));
	EXPECT_NULL_REFUSED(atomicq_server_create(NULL, NULL, &no_server));
	EXPECT_NULL_REFUSED(atomicq_server_run(NULL));

	EXPECT_NULL(atomicq_job_strategy(NULL, 0));
	EXPECT_EQ(0, atomicq_buffer_size(NULL));
	EXPECT_EQ(0, atomicq_cmdbuf_length(NULL));
	EXPECT_STREQ("", atomicq_device_name(NULL));
	atomicq_job_destroy(NULL);
	atomicq_queue_destroy(NULL);
	atomicq_cmdbuf_reset(NULL);
	atomicq_cmdbuf_destroy(NULL);
	atomicq_buffer_destroy(NULL);
	atomicq_server_stop(NULL);
	atomicq_server_destroy(NULL);
	atomicq_device_close(NULL);
	EXPECT_EQ(1, read_word(buffer, 0));
}

PATH_MAIN
