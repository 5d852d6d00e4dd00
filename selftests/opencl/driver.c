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
	const char *edit[2]; /* replaces the first with the second, in any source */
	bool refuses_binaries;
	cl_ulong largest_buffer;
	bool fails_events;
	unsigned int compiled, edited;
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
	char *text, *whole, *found;
	cl_program program;

	driver.compiled++;
	REQUIRE(count == 2 && !sizes);
	REQUIRE(asprintf(&whole, "%s%s", parts[0], driver.source ?: parts[1]) > 0);
	found = driver.edit[0] ? strstr(whole, driver.edit[0]) : NULL;
	if (found) {
		REQUIRE(asprintf(&text, "%.*s%s%s", (int)(found - whole), whole, driver.edit[1],
				 found + strlen(driver.edit[0])) > 0);
		free(whole);
		whole = text;
		driver.edited++;
	}
	program = REAL(clCreateProgramWithSource)(context, 1, (const char **)&whole, NULL, status);
	free(whole);
	return program;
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

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *events,
				    cl_event *event)
{
	if (driver.fails_events)
		return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
	return REAL(clEnqueueBarrierWithWaitList)(queue, count, events, event);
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
		"round_accumulators", "sum_long_runs",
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

static void edit_programs(const char *from, const char *to)
{
	setenv("XDG_CACHE_HOME", "/dev/null", 1);
	driver.edit[0] = from;
	driver.edit[1] = to;
}

/* A CPU's work-items take turns, so no compare-and-swap would lose there by itself. */
TEST_F_SLOW(devices, a_lost_race_is_made_good_by_exchanges)
{
	edit_programs("u64 was;", "u64 was; if (exchanges(b)) seen = 0x12345;");
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	EXPECT_EQ(1, driver.edited);

	edit_programs("} while (seen != was && !exchanges(b));",
		      "} while (seen != was && !exchanges(b)); seen += exchanges(b);");
	EXPECT_FAILS(-EILSEQ, "mul.i32", OPEN(ATOMICQ_BACKEND_OPENCL));
}

TEST_F_SLOW(devices, the_general_program_stands_in_for_one_that_does_not_compile)
{
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	edit_programs("#define AQ_SPECIALISE(b) b.op", "#error");
	for (int run = 0; run < 2; run++)
		MUST(sum(ATOMICQ_U32, ATOMICQ_MODE_UNORDERED, ATOMICQ_MEMORY_DEVICE, 1 << 21).error);
	EXPECT_EQ(1, driver.edited);
}

/* PoCL aborts if a command fails, so this plays a driver that refuses to wait for a failed one. */
TEST_F(devices, no_job_waits_for_one_that_has_ended)
{
	const struct own own = own_open();
	struct atomicq_buffer *word = new_buffer(own.device, ATOMICQ_MEMORY_DEVICE, 8);
	struct atomicq_cmdbuf *add = one_word_op(own.device, ATOMICQ_OP_ADD, word, 1);
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create_on_opencl(own.device, own.queue, &queue));
	MUST(atomicq_queue_run(queue, add, NULL));
	driver.fails_events = true;
	MUST(atomicq_queue_run(new_queue(own.device), add, NULL));
	EXPECT_EQ(2, read_word(word, 0));
}

TEST_F_SLOW(devices, root_caches_nothing_in_a_users_home)
{
	char home[] = "/tmp/atomicq-home.XXXXXX";

	if (geteuid())
		TEST_SKIP(return, "it needs root");
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	ASSERT_NE(NULL, mkdtemp(home));
	ASSERT_EQ(0, chown(home, 1234, 1234));
	unsetenv("XDG_CACHE_HOME");
	setenv("HOME", home, 1);
	MUST(OPEN(ATOMICQ_BACKEND_OPENCL));
	EXPECT_EQ(0, rmdir(home));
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
