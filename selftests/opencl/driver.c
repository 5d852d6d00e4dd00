// SPDX-License-Identifier: GPL-2.0-only
/*
 * Choosing a device, checking it, and caching its programs. This program defines some of
 * OpenCL's functions itself, in order to watch the plug-in and to play other drivers.
 */
#include <kselftest_harness.h>

#include <dlfcn.h>
#include <glob.h>

#include "lib/context.h"
#include "selftests/api/lib/effort.h"

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

static struct {
	cl_device_type type; /* 0: its own */
	bool no_extensions;
	bool no_subnormals;
	const char *skipped_kernel;
	const char *source; /* in place of any */
	bool refuses_binaries;
	cl_ulong largest_buffer;
	unsigned int compiled;
} driver;

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
		       size_t *used)
{
	cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, used);

	if (value && name == CL_DEVICE_TYPE && driver.type)
		*(cl_device_type *)value = driver.type;
	if (value && name == CL_DEVICE_EXTENSIONS && driver.no_extensions)
		*(char *)value = '\0';
	if (value && name == CL_DEVICE_SINGLE_FP_CONFIG && driver.no_subnormals)
		*(cl_device_fp_config *)value &= ~CL_FP_DENORM;
	if (value && name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && driver.largest_buffer)
		*(cl_ulong *)value = driver.largest_buffer;
	return status;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **parts,
				     const size_t *sizes, cl_int *status)
{
	driver.compiled++;
	if (driver.source)
		return REAL(clCreateProgramWithSource)(context, 1, &driver.source, NULL, status);
	return REAL(clCreateProgramWithSource)(context, count, parts, sizes, status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
				     const size_t *sizes, const unsigned char **binaries,
				     cl_int *each, cl_int *status)
{
	if (driver.refuses_binaries)
		return NULL;
	return REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, each,
					       status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
			      const size_t *offset, const size_t *all, const size_t *group,
			      cl_uint nr_events, const cl_event *events, cl_event *event)
{
	char name[64];

	REQUIRE(!clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(name), name, NULL));
	if (driver.skipped_kernel && !strcmp(name, driver.skipped_kernel))
		return CL_SUCCESS;
	return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, all, group,
					    nr_events, events, event);
}

static struct atomicq_device *opened;

static int open_with(struct atomicq_device_desc desc)
{
	atomicq_device_close(opened);
	return atomicq_device_open(&desc, &opened);
}

#define OPEN(...) open_with((struct atomicq_device_desc){ __VA_ARGS__ })

ON_ONE_PATH(devices, opencl, PATH_OPENCL);

TEST_F(devices, can_be_listed_and_picked)
{
	char name[128];
	uint64_t count;
	void *id;

	MUST(atomicq_opencl_device(0, &id, name, sizeof(name)));
	EXPECT_STREQ(name, atomicq_device_name(self->rig.device));
	for (count = 1; !atomicq_opencl_device(count, &id, NULL, 0); count++)
		;
	EXPECT_FAILS(-ENODEV, "there is no OpenCL device",
		     OPEN(ATOMICQ_BACKEND_OPENCL, .opencl_device = count));

	setenv("ATOMICQ_OPENCL_DEVICE", name + 2, 1);
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	EXPECT_STREQ(name, atomicq_device_name(opened));
	setenv("ATOMICQ_OPENCL_DEVICE", "abacus", 1);
	EXPECT_FAILS(-ENODEV, "has 'abacus' in its name", OPEN(ATOMICQ_BACKEND_OPENCL));
	EXPECT_FAILS(-EINVAL, "NULL", atomicq_opencl_device(0, NULL, NULL, 0));
}

TEST_F(devices, auto_takes_one_only_as_the_last_gpu)
{
	setenv("CUDA_VISIBLE_DEVICES", "", 1);
	if (!OPEN(ATOMICQ_BACKEND_CUDA) || !OPEN(ATOMICQ_BACKEND_KERNEL, ATOMICQ_FEATURE_GPU))
		TEST_SKIP(return, "another backend reaches a GPU");

	driver.type = CL_DEVICE_TYPE_CPU;
	EXPECT_FAILS(-ENODEV, "is not a GPU", OPEN(.needs = ATOMICQ_FEATURE_GPU));
	MUST(OPEN(.engine = ATOMICQ_ENGINE_OPENCL));
	EXPECT_FALSE(query(opened, ATOMICQ_PARAM_FEATURES) & ATOMICQ_FEATURE_GPU);

	driver.type = CL_DEVICE_TYPE_GPU;
	MUST(OPEN());
	EXPECT_NE(ATOMICQ_BACKEND_OPENCL, atomicq_device_backend(opened));
	MUST(OPEN(.needs = ATOMICQ_FEATURE_GPU));
	EXPECT_EQ(ATOMICQ_BACKEND_OPENCL, atomicq_device_backend(opened));
	EXPECT_EQ(-ENODEV, OPEN(.needs = ATOMICQ_FEATURE_GPU | ATOMICQ_FEATURE_STREAMS));
}

TEST_F(devices, a_forked_child_is_told_and_does_not_hang)
{
	const pid_t child = child_start();

	if (!child)
		_exit(!failed_with(OPEN(ATOMICQ_BACKEND_OPENCL), -ENODEV, "child"));
	EXPECT_EQ(0, child_wait(child));
}

TEST_F_SLOW(devices, the_self_check_notices_any_kernel_that_does_nothing)
{
	static const char *const kernels[] = {
		"apply_singles",      "elementwise",	"combine",    "count_digits", "move_pairs",
		"fold_runs",	      "fold_long_runs", "accumulate", "sum_runs",     "make_pairs",
		"round_accumulators",
	};

	for (size_t n = 0; n < ARRAY_SIZE(kernels); n++) {
		driver.skipped_kernel = kernels[n];
		EXPECT_FAILS(-EILSEQ, "failed the self-check", OPEN(ATOMICQ_BACKEND_OPENCL));
	}
}

/* Adds the bits 1 to one element @count times. To a float those are subnormal. */
static struct atomicq_status sum(enum atomicq_type type, enum atomicq_mode mode,
				 enum atomicq_memory memory, uint64_t count)
{
	struct atomicq_buffer *table = new_buffer(opened, memory, 8);
	struct atomicq_buffer *zeros = new_buffer(opened, ATOMICQ_MEMORY_HOST, 4);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(opened);
	struct atomicq_status status;

	MUST(atomicq_cmdbuf_scatter(
		cmdbuf, &(struct atomicq_scatter){ ATOMICQ_OP_ADD, type, mode, .count = count,
						   .target = { table },
						   .index = { { zeros, 0, ATOMICQ_ZERO } },
						   .constant = { bits(1) } }));
	atomicq_queue_run(new_queue(opened), cmdbuf, &status);
	REQUIRE(status.error || read_word(table, 0) == count);
	return status;
}

TEST_F(devices, what_one_cannot_do_falls_back)
{
	struct atomicq_status status;

	driver.no_extensions = driver.no_subnormals = true;
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	status = sum(ATOMICQ_U64, ATOMICQ_MODE_ORDERED, ATOMICQ_MEMORY_HOST, 3000);
	EXPECT_EQ(ATOMICQ_ENGINE_CPU, status.engine);
	EXPECT_EQ(ATOMICQ_REASON_UNSUPPORTED, status.reason);
	EXPECT_FAILS(-EOPNOTSUPP, "64-bit atomics",
		     sum(ATOMICQ_U64, ATOMICQ_MODE_ORDERED, ATOMICQ_MEMORY_DEVICE, 3000).error);
	for (int mode = ATOMICQ_MODE_ORDERED; mode <= ATOMICQ_MODE_EXACT; mode++) {
		status = sum(ATOMICQ_F32, mode, ATOMICQ_MEMORY_HOST, 3000);
		EXPECT_EQ(ATOMICQ_ENGINE_OPENCL, status.engine);
	}

	driver.largest_buffer = 1 << 20;
	status = sum(ATOMICQ_F32, ATOMICQ_MODE_ORDERED, ATOMICQ_MEMORY_HOST, 1 << 20);
	EXPECT_EQ(ATOMICQ_ENGINE_CPU, status.engine);
	EXPECT_EQ(ATOMICQ_REASON_TOO_LARGE, status.reason);
}

static unsigned int compiled_by_an_open(void)
{
	driver.compiled = 0;
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	return driver.compiled;
}

/* The driver has its own cache where it was, and so compiles quickly. */
TEST_F_SLOW(devices, programs_are_cached)
{
	char folder[] = "/tmp/atomicq-cache.XXXXXX", text[128];
	unsigned int all;
	glob_t files;

	ASSERT_NE(NULL, mkdtemp(folder));
	setenv("XDG_CACHE_HOME", folder, 1);
	driver.source = "not a program";
	EXPECT_FAILS(-EIO, "cannot compile", OPEN(ATOMICQ_BACKEND_OPENCL));
	driver.source = NULL;
	all = compiled_by_an_open();
	EXPECT_EQ(0, compiled_by_an_open());

	snprintf(text, sizeof(text), "%s/atomicq/opencl/*", folder);
	ASSERT_EQ(0, glob(text, 0, NULL, &files));
	ASSERT_EQ(all, files.gl_pathc);
	ASSERT_EQ(0, truncate(files.gl_pathv[0], 1000));
	ASSERT_EQ(0, truncate(files.gl_pathv[1], 0));
	EXPECT_EQ(2, compiled_by_an_open());
	EXPECT_EQ(0, compiled_by_an_open());
	driver.refuses_binaries = true;
	EXPECT_EQ(all, compiled_by_an_open());
	driver.refuses_binaries = false;

	snprintf(text, sizeof(text), "rm -r %s", folder);
	EXPECT_EQ(0, system(text)); /* NOLINT(cert-env33-c) */
	setenv("XDG_CACHE_HOME", "/dev/null", 1);
	EXPECT_EQ(all, compiled_by_an_open());
}

PATH_MAIN
