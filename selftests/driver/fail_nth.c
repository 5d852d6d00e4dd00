// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes each allocation and user copy of each ioctl, and of the module's load, fail in
 * turn. A call that fails must leave nothing behind.
 */
#include <fcntl.h>
#include <glob.h>
#include <sys/klog.h>

#include "lib/fixture.h"

#define DEBUGFS "/sys/kernel/debug/"
#define FAIL_NTH "/proc/thread-self/fail-nth"

static int fail_nth_fd;
static unsigned int nth;
static bool injected;

static bool enable_faults(void)
{
	static const char *const knobs[] = {
		DEBUGFS "failslab/verbose",
		DEBUGFS "failslab/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/ignore-gfp-highmem",
		DEBUGFS "fail_page_alloc/min-order",
		DEBUGFS "fail_usercopy/verbose",
	};

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		if (file_write(knobs[i], "0"))
			return false;
	fail_nth_fd = open(FAIL_NTH, O_RDWR | O_CLOEXEC);
	return fail_nth_fd >= 0;
}

static void arm(void)
{
	char text[16];

	REQUIRE(write(fail_nth_fd, text, snprintf(text, sizeof(text), "%u", nth)) > 0);
}

/* Reading copies to user space too, and that may be the copy that fails. */
static void disarm(void)
{
	char left[16] = "";

	injected = pread(fail_nth_fd, left, sizeof(left) - 1, 0) > 0 && left[0] == '0';
	while (write(fail_nth_fd, "0", 1) != 1)
		;
}

/* The result of @call, with its nth chance to fail taken. */
#define FAULTY(call)                           \
	({                                     \
		int result_ = (arm(), (call)); \
                                               \
		disarm();                      \
		result_;                       \
	})

#define FAULTY_IOCTL(name, args) FAULTY(try_ioctl(client->fd, DRM_IOCTL_##name, args))

/* What counts against a client's limits, all in one number. */
static uint64_t usage(const struct client *client)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", client->fd);
	return file_number(path, "atomicq-memory:") + file_number(path, "atomicq-buffers:") +
	       file_number(path, "atomicq-jobs:");
}

FIXTURE(sweep)
{
	struct gate gate;
};

FIXTURE_SETUP(sweep)
{
	SKIP_UNLESS(NEED_FREE_RING);
	if (!enable_faults())
		TEST_SKIP(return, "needs a kernel with fault injection");
}

FIXTURE_TEARDOWN(sweep)
{
}

/*
 * Each try has a client of its own. DRM copies an ioctl's results out after the
 * module is done, so on EFAULT the caller may own an object that it has not been
 * told of, until it closes the file. Any other failure must cost no quota.
 */
static void sweep(struct __test_metadata *_metadata, int (*attempt)(struct client *client))
{
	unsigned int failures = 0;

	for (nth = 1, injected = true; injected; nth++) {
		struct client client;
		uint64_t before;
		int err;

		client_open(&client);
		before = usage(&client);
		err = attempt(&client);
		ASSERT_TRUE(!err || (injected && (err == -ENOMEM || err == -EFAULT)))
		TH_LOG("fault %u gave error %d", nth, err);
		ASSERT_TRUE(err == -EFAULT || eventually(usage(&client) == before))
		TH_LOG("after fault %u, with error %d", nth, err);
		failures += !!err;
		client_close(&client);
	}
	TH_LOG("%u faults, %u of which failed the call", nth - 2, failures);
	EXPECT_LT(0, failures);
}

#define SWEEP(name, prepare)                              \
	static int attempt_##name(struct client *client); \
	TEST_F_TIMEOUT(sweep, name, LONG_TIMEOUT)         \
	{                                                 \
		prepare;                                  \
		sweep(_metadata, attempt_##name);         \
	}                                                 \
	static int attempt_##name(struct client *client)

#define WITH_ENGINE (gate_close(&self->gate), gate_open(&self->gate))

SWEEP(open, )
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", client->fd);
	fd = FAULTY(open(path, O_RDWR));
	if (fd >= 0)
		return close(fd);
	/* The VFS has errors of its own for a failed allocation. */
	return -ENOMEM;
}

SWEEP(get_param, )
{
	struct drm_atomicq_get_param args = { .param = ATOMICQ_PARAM_RING_STATE };

	return FAULTY_IOCTL(ATOMICQ_GET_PARAM, &args);
}

SWEEP(bo_info, )
{
	struct drm_atomicq_bo_info args = { .handle = client->results.handle };

	return FAULTY_IOCTL(ATOMICQ_BO_INFO, &args);
}

static int create(struct client *client, enum atomicq_memory memory)
{
	struct buffer buffer;
	int err = FAULTY(try_buffer_create(client, memory, 3ULL * PAGE, &buffer));

	if (!err)
		buffer_close(client, &buffer);
	return err;
}

SWEEP(host_buffer, )
{
	return create(client, ATOMICQ_MEMORY_HOST);
}

SWEEP(cpu_buffer, )
{
	return create(client, ATOMICQ_MEMORY_DEVICE);
}

SWEEP(engine_buffer, WITH_ENGINE)
{
	return create(client, ATOMICQ_MEMORY_DEVICE);
}

SWEEP(refused_buffer, )
{
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_bo_create args = { .size = UINT64_MAX,
					      .refusal = user_pointer(&refusal) };
	int err = FAULTY_IOCTL(ATOMICQ_BO_CREATE, &args);

	REQUIRE(err);
	return err == -ENOSPC ? 0 : err;
}

SWEEP(export_and_import, )
{
	struct drm_prime_handle args = { .handle = client->results.handle };
	struct client other;
	int err;

	client_open(&other);
	err = FAULTY(try_ioctl(client->fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args) ?:
			     try_ioctl(other.fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args));
	if (args.fd > 0)
		close(args.fd);
	client_close(&other);
	return err;
}

SWEEP(queue_create, )
{
	struct drm_atomicq_queue_create args = {};

	return FAULTY_IOCTL(ATOMICQ_QUEUE_CREATE, &args) ?: try_queue_destroy(client, args.id);
}

SWEEP(queue_destroy, )
{
	uint32_t id = queue_create(client);
	int err = FAULTY(try_queue_destroy(client, id));

	REQUIRE(try_queue_destroy(client, id) == (err ? 0 : -ENOENT));
	return err;
}

static struct gate *holder;

/* A job with one of everything. Held, it also has earlier jobs to wait for. */
static int submit(struct client *client, enum atomicq_engine engine)
{
	struct buffer target = host_buffer(client, PAGE), sums = host_buffer(client, 64);
	uint32_t timeline = syncobj_create(client), spare = queue_create(client);
	uint64_t before = usage(client);
	struct atomicq_pkt_scatter *exact;
	struct job earlier, job;
	int err;

	job_init(&earlier, client, ATOMICQ_ENGINE_CPU);
	job_atomic(&earlier, ATOMICQ_OP_LOAD, &target, 0, 0);
	job_signals(&earlier, timeline, 1);
	earlier.args.queue = spare;
	if (holder) {
		gate_close(holder);
		gate_hold(holder, &earlier);
	}
	job_submit(&earlier);
	REQUIRE(holder || !job_wait(&earlier));

	job_init(&job, client, engine);
	job_atomic(&job, ATOMICQ_OP_ADD, &target, 0, 1);
	job_atomic(&job, ATOMICQ_OP_ADD, &target, 0, 1)->slot = job_local_slot(&job, 64);
	exact = job_count(&job, &sums, NULL);
	exact->op.type = ATOMICQ_F32;
	exact->op.mode = ATOMICQ_MODE_EXACT;
	job_after(&job, timeline, 1);
	job_signals(&job, timeline, 2);
	err = FAULTY(try_submit(&job));
	if (holder)
		gate_open(holder);

	if (err) {
		REQUIRE(try_syncobj_wait(client, job_syncobj(&job), 0, 0) == -EINVAL);
		REQUIRE(try_syncobj_wait(client, timeline, 2, 0) == -EINVAL);
		REQUIRE(all_bytes(job.record, sizeof(*job.record), JOB_POISON));
		REQUIRE(eventually(usage(client) == before));
		job_submit(&job);
	}
	REQUIRE(!job_wait(&job) && !try_syncobj_wait(client, timeline, 2, WAIT_LIMIT_MS));
	REQUIRE(target.words[0] == 1);

	if (holder) {
		buffer_unmap(&holder->buffer);
		client_close(&holder->client);
		mock_stop(&holder->mock);
	}
	buffer_close(client, &target);
	buffer_close(client, &sums);
	REQUIRE(!try_queue_destroy(client, spare));
	return err;
}

SWEEP(submit_to_the_cpu, )
{
	return submit(client, ATOMICQ_ENGINE_CPU);
}

SWEEP(submit_to_the_ring, WITH_ENGINE)
{
	return submit(client, ATOMICQ_ENGINE_RING);
}

SWEEP(submit_that_has_to_wait, holder = &self->gate)
{
	return submit(client, ATOMICQ_ENGINE_AUTO);
}

SWEEP(aperture_lend, )
{
	struct mock mock;
	int err;

	mock_init(&mock);
	err = FAULTY(try_mock_lend(&mock));
	REQUIRE(!err || !try_mock_lend(&mock));
	mock_attach(&mock);
	mock_stop(&mock);
	return err;
}

/* The module's own hook in the framework. */
TEST_F(sweep, framework_declines_one_job)
{
	struct gate *gate = &self->gate;

	WITH_ENGINE;
	module_inject("fail_decline/times", 1);
	module_inject("fail_decline/probability", 100);
	for (int i = 0; i < 2; i++) {
		job_start(&gate->job, &gate->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD,
			  &gate->buffer, 1);
		EXPECT_EQ(i ? 0 : -ENOMEM, job_wait(&gate->job));
	}
	module_inject("fail_decline/probability", 0);
	EXPECT_EQ(2, gate->buffer.words[0]);
}

#define SYSLOG_CONSOLE_OFF 6
#define SYSLOG_CONSOLE_ON 7
/* Bad page, oops, warning, soft lockup. */
#define TAINTS_OF_BUGS 0x42a0

/* Has allocations count only under @function; or, for NULL, everywhere again. */
static void require_caller(const char *function)
{
	static const char *const kinds[] = { "failslab", "fail_page_alloc", "fail_usercopy" };
	unsigned long long start = 0, end = function ? 0 : ~0ULL, address;
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[600], path[96];

	REQUIRE(symbols);
	while (end <= start && fgets(line, sizeof(line), symbols)) {
		char *name;

		address = strtoull(strtok(line, "\n"), &name, 16);
		if (start)
			end = address;
		else if (!strcmp(name + strlen(" T "), function))
			start = address;
	}
	fclose(symbols);
	REQUIRE(end > start);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		snprintf(path, sizeof(path), DEBUGFS "%s/require-start", kinds[i]);
		REQUIRE(!file_write(path, "%#llx", start));
		snprintf(path, sizeof(path), DEBUGFS "%s/require-end", kinds[i]);
		REQUIRE(!file_write(path, "%#llx", end));
	}
}

static bool left_behind(void)
{
	glob_t found;
	int ret = glob("/sys/{module,kernel/debug,devices/platform,bus/pci/drivers}/atomicq*",
		       GLOB_BRACE, NULL, &found);

	globfree(&found);
	return ret != GLOB_NOMATCH || try_open_device() >= 0;
}

FIXTURE(load){};

FIXTURE_SETUP(load)
{
	SKIP_UNLESS(NEED_FREE_RING | NEED_MODULE_FILE);
	if (!enable_faults() || access(DEBUGFS "failslab/require-start", W_OK))
		TEST_SKIP(return, "needs a kernel with fault injection and its stack filter");
}

FIXTURE_TEARDOWN_PARENT(load)
{
	klogctl(SYSLOG_CONSOLE_ON, NULL, 0);
	if (!access(DEBUGFS "failslab/require-start", W_OK))
		require_caller(NULL);
	if (access("/sys/module/atomicq", F_OK))
		module_load();
}

/*
 * The faults are those under the module's init function, and not the loader's. The kernel
 * logs an error for each file that it cannot make, so the taint flags stand in for the log.
 */
TEST_F_TIMEOUT(load, module, LONG_TIMEOUT)
{
	unsigned int failures = 0;

	module_unload();
	require_caller("do_one_initcall");
	ASSERT_EQ(0, klogctl(SYSLOG_CONSOLE_OFF, NULL, 0));
	for (nth = 1, injected = true; injected; nth += test_long() || nth < 40 ? 1 : 7) {
		int err = FAULTY(try_module_load(""));

		ASSERT_TRUE(!err || injected) TH_LOG("error %d without a fault", err);
		if (!err)
			module_unload();
		ASSERT_FALSE(left_behind()) TH_LOG("after fault %u, with error %d", nth, err);
		ASSERT_EQ(0, file_number("/proc/sys/kernel/tainted", "") & TAINTS_OF_BUGS)
		TH_LOG("after fault %u, with error %d", nth, err);
		failures += !!err;
	}
	TH_LOG("the load has fewer than %u chances to fail, and %u of those tried failed it", nth,
	       failures);
	EXPECT_LT(0, failures);
}

TEST_HARNESS_MAIN
