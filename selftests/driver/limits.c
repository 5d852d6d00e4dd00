// SPDX-License-Identifier: GPL-2.0-only
/* A client's limits, who pays for its memory, and signals during the waits that limits cause. */
#include <linux/dma-buf.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "lib/fixture.h"
#include "lib/quota.h"

#define CGROUPS "/sys/fs/cgroup"
#define GROUP CGROUPS "/atomicq-selftest"

CLIENT_FIXTURE(defaults, 0, )
CLIENT_FIXTURE(limits, NEED_FREE_RING, module_be_patient(); gate_close(&self->gate); quota_shrink())

TEST_F(defaults, are_above_real_use)
{
	EXPECT_LE(file_number("/proc/meminfo", "MemTotal:") * KIB / 4,
		  client_param(&self->client, ATOMICQ_PARAM_MAX_MEMORY));
	EXPECT_LE(4096, client_param(&self->client, ATOMICQ_PARAM_MAX_BUFFERS));
	EXPECT_LE(64, client_param(&self->client, ATOMICQ_PARAM_MAX_QUEUES));
	EXPECT_LE(256, client_param(&self->client, ATOMICQ_PARAM_MAX_JOBS));
	EXPECT_LE(65536 * sizeof(struct atomicq_pkt_atomic),
		  client_param(&self->client, ATOMICQ_PARAM_MAX_PACKET_BYTES));
	EXPECT_LE(1 << 28, client_param(&self->client, ATOMICQ_PARAM_MAX_WORK));
}

TEST_F(defaults, job_with_the_most_slots_and_fences)
{
	uint64_t nr_slots = client_param(&self->client, ATOMICQ_PARAM_MAX_SLOTS);
	uint64_t nr_syncs = client_param(&self->client, ATOMICQ_PARAM_MAX_FENCES);
	struct drm_atomicq_slot *slots = shared_memory(nr_slots * sizeof(*slots));
	struct drm_atomicq_sync *syncs = shared_memory(nr_syncs * sizeof(*syncs));
	struct drm_atomicq_submit *args = &self->job.args;

	for (uint64_t i = 0; i < nr_slots - 1; i++)
		slots[i] = (struct drm_atomicq_slot){ .flags = DRM_ATOMICQ_SLOT_LOCAL, .size = 1 };
	slots[nr_slots - 1].handle = self->buffer.handle;
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1)->slot = nr_slots;
	for (uint64_t i = 0; i < nr_syncs; i++)
		syncs[i].handle = i ? syncobj_create(&self->client) : job_syncobj(&self->job);
	args->slots = user_pointer(slots);
	args->nr_slots = nr_slots;
	args->in_syncs = args->out_syncs = user_pointer(syncs);
	args->nr_out_syncs = nr_syncs;
	job_submit(&self->job);
	args->nr_in_syncs = nr_syncs;
	EXPECT_EQ(0, job_run(&self->job));
	EXPECT_EQ(2, self->buffer.words[0]);
}

TEST_F(limits, can_be_queried)
{
	EXPECT_EQ(SMALL_MEMORY, client_param(&self->client, ATOMICQ_PARAM_MAX_MEMORY));
	EXPECT_EQ(SMALL_COUNT, client_param(&self->client, ATOMICQ_PARAM_MAX_BUFFERS));
	EXPECT_EQ(SMALL_COUNT, client_param(&self->client, ATOMICQ_PARAM_MAX_QUEUES));
	EXPECT_EQ(SMALL_COUNT, client_param(&self->client, ATOMICQ_PARAM_MAX_JOBS));
}

TEST_F(limits, memory)
{
	struct buffer half = host_buffer(&self->client, SMALL_MEMORY / 2);
	struct drm_atomicq_refusal refusal;
	struct drm_atomicq_bo_create args = { .size = half.size,
					      .refusal = user_pointer(&refusal) };
	struct client other;

	for (args.memory = 0; args.memory <= ATOMICQ_MEMORY_DEVICE; args.memory++) {
		EXPECT_EQ(-ENOSPC, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &args));
		EXPECT_CAUSE(refusal, "memory");
	}
	client_open(&other);
	host_buffer(&other, half.size);
	buffer_close(&self->client, &half);
	host_buffer(&self->client, half.size);
}

TEST_F(limits, mapping_keeps_its_memory_counted)
{
	struct buffer half = host_buffer(&self->client, SMALL_MEMORY / 2), second;

	buffer_close(&self->client, &(struct buffer){ half.handle });
	EXPECT_EQ(-ENOSPC,
		  try_buffer_create(&self->client, ATOMICQ_MEMORY_HOST, half.size, &second));
	buffer_unmap(&half);
	EXPECT_EQ(0, try_buffer_create(&self->client, ATOMICQ_MEMORY_HOST, half.size, &second));
}

/* The job reaches all of its local slot, which takes half of the quota. */
static void init_with_local_slot(struct job *job, struct client *client, enum atomicq_engine engine)
{
	uint32_t slot;

	job_init(job, client, engine);
	slot = job_local_slot(job, SMALL_MEMORY / 2);
	JOB_ADD(job, packet_atomic(ATOMICQ_OP_ADD, slot, 0, 1));
	JOB_ADD(job, packet_atomic(ATOMICQ_OP_ADD, slot, SMALL_MEMORY / 2 - 4, 1));
}

TEST_F(limits, unfinished_jobs_count_as_memory)
{
	uint32_t other_queue = queue_create(&self->client);
	struct headroom before = quota_headroom(&self->client);
	struct job refused;

	init_with_local_slot(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	gate_hold(&self->gate, &self->job);
	job_submit(&self->job);

	init_with_local_slot(&refused, &self->client, ATOMICQ_ENGINE_RING);
	EXPECT_EQ(-ENOSPC, try_submit(&refused));
	EXPECT_CAUSE(refused.refusal, "memory");
	refused.args.engine = ATOMICQ_ENGINE_CPU;
	refused.args.queue = other_queue;
	EXPECT_EQ(-ENOSPC, try_submit(&refused));

	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_TRUE(quota_returns_to(&self->client, before));
}

TEST_F(limits, local_slot_counts_for_as_long_as_its_queue_keeps_it)
{
	struct headroom before = quota_headroom(&self->client);
	struct job *gate = &self->gate.job, first, waiting;
	struct buffer half;

	init_with_local_slot(&first, &self->client, ATOMICQ_ENGINE_CPU);
	gate_hold(&self->gate, &first);
	job_submit(&first);

	job_start(gate, &self->gate.client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->gate.buffer,
		  1);
	job_init(&waiting, &self->client, ATOMICQ_ENGINE_CPU);
	job_atomic(&waiting, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	gate_hold(&self->gate, &waiting);
	job_submit(&waiting);

	/* The gate's second job closes it again behind the first. */
	mock_answer(&self->gate.mock, &self->gate.request);
	mock_take(&self->gate.mock, &self->gate.request);
	EXPECT_EQ(0, job_wait(&first));
	EXPECT_TRUE(job_pending(&waiting));
	EXPECT_EQ(-ENOSPC,
		  try_buffer_create(&self->client, ATOMICQ_MEMORY_HOST, SMALL_MEMORY / 2, &half));

	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&waiting));
	EXPECT_TRUE(quota_returns_to(&self->client, before));
}

TEST_F(limits, local_slot_whose_size_wraps_when_rounded_up)
{
	uint32_t slot;

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	slot = job_local_slot(&self->job, UINT64_MAX);
	JOB_ADD(&self->job, packet_atomic(ATOMICQ_OP_ADD, slot, 0, 1));
	JOB_ADD(&self->job, packet_atomic(ATOMICQ_OP_ADD, slot, UINT64_MAX - 7, 1));
	EXPECT_EQ(-ENOSPC, try_submit(&self->job));
}

/* Each needs over a third of the quota for its exact sum, and more than the last. */
TEST_F(limits, jobs_of_a_queue_share_their_scratch)
{
	struct buffer zero = host_buffer(&self->client, 4);
	struct headroom before = quota_headroom(&self->client);
	const uint64_t count = SMALL_MEMORY / 32 * 3 / 8;
	float sum;

	for (int i = 0; i < SMALL_COUNT; i++) {
		struct atomicq_pkt_scatter *scatter;

		job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
		scatter = job_count(&self->job, &self->buffer, &zero);
		scatter->op =
			(struct atomicq_pkt_op){ ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_EXACT };
		scatter->constant[0].lo = 0x3f800000;
		scatter->index[0].stride = 0;
		scatter->count = count + i;
		gate_hold(&self->gate, &self->job);
		ASSERT_EQ(0, try_submit(&self->job));
	}
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&self->job));
	memcpy(&sum, self->buffer.words, sizeof(sum));
	EXPECT_EQ(SMALL_COUNT * count + SMALL_COUNT * (SMALL_COUNT - 1) / 2, (uint64_t)sum);
	EXPECT_TRUE(quota_returns_to(&self->client, before));
}

TEST_F(limits, jobs_that_share_memory_each_find_their_local_slots_zeroed)
{
	struct job jobs[3];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		uint32_t slot;

		job_init(&jobs[i], &self->client, ATOMICQ_ENGINE_CPU);
		slot = job_local_slot(&jobs[i], 300 * KIB);
		JOB_ADD(&jobs[i], packet_atomic(ATOMICQ_OP_ADD, slot, 0, 1));
		JOB_ADD(&jobs[i], packet_atomic(ATOMICQ_OP_ADD, slot, 300 * KIB - 4, 1));
		gate_hold(&self->gate, &jobs[i]);
		job_submit(&jobs[i]);
	}
	gate_open(&self->gate);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		EXPECT_EQ(0, job_wait(&jobs[i]));
		EXPECT_EQ(0, jobs[i].record->olds[0].lo | jobs[i].record->olds[1].lo);
	}
}

CLIENT_FIXTURE(cpu_deadline, NEED_ROOT, module_set("deadline_ms", 1);
	       module_set("deadline_ns_per_work", 0))

static void start_at_system_scope(struct job *job, struct client *client, const struct buffer *word,
				  const struct buffer *zero, uint64_t count)
{
	job_init(job, client, ATOMICQ_ENGINE_CPU);
	job_count_first(job, word, zero, count);
	((struct atomicq_pkt_scatter *)job->packets)->op.scope = ATOMICQ_SCOPE_SYSTEM;
	job_submit(job);
}

static int count_at_system_scope(struct job *job, struct client *client, const struct buffer *word,
				 const struct buffer *zero)
{
	start_at_system_scope(job, client, word, zero, 1 << 20);
	return job_wait(job);
}

static pid_t start_rival(const struct buffer *word)
{
	pid_t rival = child_start();

	if (rival)
		return rival;
	for (;;)
		__atomic_fetch_add(word->words, 1, __ATOMIC_RELAXED);
}

TEST_F_TIMEOUT(cpu_deadline, ends_only_a_job_that_keeps_losing_races, SLOW_TIMEOUT)
{
	struct buffer zero = host_buffer(&self->client, 4);
	struct job *job = &self->job;
	pid_t rival;

	EXPECT_EQ(0, count_at_system_scope(job, &self->client, &self->buffer, &zero));
	EXPECT_EQ(1 << 20, self->buffer.words[0]);
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		TEST_SKIP(return, "a race needs two CPUs");

	rival = start_rival(&self->buffer);
	EXPECT_TRUE(eventually(count_at_system_scope(job, &self->client, &self->buffer, &zero)));
	child_kill(rival);
	EXPECT_EQ(-ETIME, job->record->status.error);
	EXPECT_EQ(ATOMICQ_ENGINE_CPU, job->record->status.engine);
	EXPECT_EQ(-ETIME, sync_file_wait(syncobj_export(&self->client, job_syncobj(job))));
}

/* The race begins only once the submitter is dead. */
TEST_F_TIMEOUT(cpu_deadline, outlives_the_submitter, SLOW_TIMEOUT)
{
	struct dma_buf_export_sync_file export = { .flags = DMA_BUF_SYNC_RW };
	int dma_buf = buffer_export(&self->client, &self->buffer);
	pid_t submitter, rival;

	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		TEST_SKIP(return, "a race needs two CPUs");
	submitter = child_start();
	if (!submitter) {
		struct buffer word, zero;
		struct client own;

		client_open(&own);
		word = buffer_import(&own, dma_buf);
		zero = host_buffer(&own, 4);
		start_at_system_scope(&self->job, &own, &word, &zero,
				      client_param(&own, ATOMICQ_PARAM_MAX_WORK) / 2);
		pause();
	}
	ASSERT_TRUE(eventually(__atomic_load_n(self->buffer.words, __ATOMIC_RELAXED)));
	ASSERT_EQ(0, try_ioctl(dma_buf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &export));
	child_kill(submitter);

	rival = start_rival(&self->buffer);
	EXPECT_EQ(-ETIME, sync_file_wait(export.fd));
	child_kill(rival);
}

TEST_F(limits, buffers)
{
	struct drm_atomicq_refusal refusal;
	struct drm_atomicq_bo_create args = { .refusal = user_pointer(&refusal) };

	/* The fixture has made two. */
	for (int i = 2; i < SMALL_COUNT; i++)
		host_buffer(&self->client, 0);
	EXPECT_EQ(-ENOSPC, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &args));
	EXPECT_CAUSE(refusal, "buffers");
	buffer_close(&self->client, &self->buffer);
	EXPECT_EQ(0, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &args));
}

TEST_F(limits, queues)
{
	struct drm_atomicq_refusal refusal;
	struct drm_atomicq_queue_create args = { .refusal = user_pointer(&refusal) };

	for (int i = 1; i < SMALL_COUNT; i++)
		queue_create(&self->client);
	EXPECT_EQ(-ENOSPC, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &args));
	EXPECT_CAUSE(refusal, "queues");
	EXPECT_EQ(0, try_queue_destroy(&self->client, self->client.queue));
	EXPECT_EQ(0, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &args));
}

static void fill_with_jobs(FIXTURE_DATA(limits) * self)
{
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	gate_hold(&self->gate, &self->job);
	for (int i = 0; i < SMALL_COUNT; i++)
		job_submit(&self->job);
}

static void expect_applied(struct __test_metadata *_metadata, FIXTURE_DATA(limits) * self,
			   uint32_t jobs)
{
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(jobs, self->buffer.words[0]);
}

TEST_F(limits, jobs_without_blocking)
{
	fill_with_jobs(self);
	self->job.args.flags = DRM_ATOMICQ_SUBMIT_NONBLOCK;
	EXPECT_EQ(-EBUSY, try_submit(&self->job));
	EXPECT_CAUSE(self->job.refusal, "jobs");
	gate_open(&self->gate);
	expect_applied(_metadata, self, SMALL_COUNT);
	/* Whoever has seen its jobs end has room again. */
	for (int i = 0; i < SMALL_COUNT; i++)
		EXPECT_EQ(0, try_submit(&self->job));
}

static pid_t submit_in_child(struct job *job)
{
	pid_t child = child_start();

	if (!child)
		_exit(-try_submit(job));
	REQUIRE(eventually(child_sleeps(child)));
	return child;
}

TEST_F(limits, jobs_block_until_there_is_room)
{
	pid_t killed, patient;

	fill_with_jobs(self);
	killed = submit_in_child(&self->job);
	patient = submit_in_child(&self->job);
	child_kill(killed);
	gate_open(&self->gate);
	EXPECT_EQ(0, child_wait(patient));
	expect_applied(_metadata, self, SMALL_COUNT + 1);
}

TEST_F(limits, queue_destroyed_under_a_blocked_submit)
{
	pid_t child;

	fill_with_jobs(self);
	child = submit_in_child(&self->job);
	EXPECT_EQ(0, try_queue_destroy(&self->client, self->client.queue));
	gate_open(&self->gate);
	EXPECT_EQ(ENOENT, child_wait(child));
	EXPECT_EQ(0, self->buffer.words[0]);
}

static void on_alarm(int signal)
{
}

/* A period of 0 ends them. */
static void send_alarms(long period_us, int flags)
{
	struct sigaction action = { .sa_handler = on_alarm, .sa_flags = flags };
	struct itimerval timer = { { 0, period_us }, { 0, period_us } };

	REQUIRE(!sigaction(SIGALRM, &action, NULL));
	REQUIRE(!setitimer(ITIMER_REAL, &timer, NULL));
}

TEST_F(limits, signal_interrupts_a_blocked_submit)
{
	struct headroom before = quota_headroom(&self->client);

	fill_with_jobs(self);
	send_alarms(5000, 0);
	for (int i = 0; i < 2 * SMALL_COUNT; i++)
		ASSERT_EQ(-EINTR, try_submit(&self->job));
	send_alarms(0, 0);
	gate_open(&self->gate);
	job_submit(&self->job);
	expect_applied(_metadata, self, SMALL_COUNT + 1);
	EXPECT_TRUE(quota_returns_to(&self->client, before));
}

TEST_F(limits, signal_interrupts_the_wait_for_a_device_buffer)
{
	struct headroom before = quota_headroom(&self->client);
	struct buffer device;

	send_alarms(5000, 0);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(-EINTR,
			  try_buffer_create(&self->client, ATOMICQ_MEMORY_DEVICE, PAGE, &device));
	send_alarms(0, 0);
	gate_open(&self->gate);
	EXPECT_TRUE(quota_returns_to(&self->client, before));
}

TEST_F(limits, restarted_submits_are_applied_once)
{
	const uint32_t jobs = 300;

	gate_open(&self->gate);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	send_alarms(2000, SA_RESTART);
	for (uint32_t i = 0; i < jobs; i++)
		job_submit(&self->job);
	send_alarms(0, 0);
	expect_applied(_metadata, self, jobs);
}

/* As under a profiler: if each signal made it start over, it would never be done. */
TEST_F(limits, device_buffer_that_takes_longer_than_the_gap_between_signals)
{
	struct atomicq_ring_request request;
	struct mock *mock = &self->gate.mock;
	pid_t child;
	int status;

	mock_answer(mock, &self->gate.request);
	child = child_start();
	if (!child) {
		send_alarms(20000, SA_RESTART);
		device_buffer(&self->client, PAGE);
		_exit(EXIT_SUCCESS);
	}
	for (int requests = 0; !waitpid(child, &status, WNOHANG); usleep(1000)) {
		if (!mock_try_take(mock, &request))
			continue;
		ASSERT_GT(8, ++requests);
		usleep(BRIEF_WAIT_MS * 1000);
		mock_answer(mock, &request);
	}
	EXPECT_EQ(0, status);
}

/* The test's process moves into a cgroup of its own. */
FIXTURE(charged)
{
	struct gate gate;
	struct client client;
	struct job job;
	uint64_t before;
};

FIXTURE_SETUP(charged)
{
	SKIP_UNLESS(NEED_FREE_RING);
	if (file_write(CGROUPS "/cgroup.subtree_control", "+memory"))
		TEST_SKIP(return, "needs the memory controller in " CGROUPS);
	gate_close(&self->gate);
	ASSERT_EQ(0, mkdir(GROUP, 0755));
	ASSERT_EQ(0, file_write(GROUP "/cgroup.procs", "0"));
	client_open(&self->client);
	self->before = file_number(GROUP "/memory.current", "");
}

FIXTURE_TEARDOWN_PARENT(charged)
{
	EXPECT_TRUE(eventually(!rmdir(GROUP) || errno == ENOENT));
}

/* The kernel charges in batches, so allow for a few. */
#define CHARGE (8 * MIB)
#define EXPECT_CHARGED() \
	EXPECT_LE(self->before + CHARGE - MIB, file_number(GROUP "/memory.current", ""))

TEST_F(charged, host_buffer)
{
	struct buffer buffer = host_buffer(&self->client, CHARGE);

	EXPECT_CHARGED();
	buffer_close(&self->client, &buffer);
	EXPECT_TRUE(eventually(file_number(GROUP "/memory.current", "") < self->before + MIB));
}

TEST_F(charged, device_buffer_without_an_engine)
{
	mock_stop(&self->gate.mock);
	device_buffer(&self->client, CHARGE);
	EXPECT_CHARGED();
}

TEST_F(charged, local_memory)
{
	struct buffer shape = { self->client.results.handle, CHARGE };

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_AUTO);
	job_count(&self->job, &shape, NULL)->target.slot = job_local_slot(&self->job, CHARGE);
	gate_hold(&self->gate, &self->job);
	job_submit(&self->job);
	EXPECT_CHARGED();
}

/* The caller gets an error, and is not killed for asking. */
TEST_F(charged, past_the_cgroups_limit)
{
	struct buffer shape = { self->client.results.handle, 2 * CHARGE }, buffer;

	ASSERT_EQ(0, file_write(GROUP "/memory.max", "%llu", self->before + CHARGE));
	EXPECT_EQ(-ENOMEM,
		  try_buffer_create(&self->client, ATOMICQ_MEMORY_HOST, 2 * CHARGE, &buffer));

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	job_count(&self->job, &shape, NULL)->target.slot = job_local_slot(&self->job, 2 * CHARGE);
	EXPECT_EQ(-ENOMEM, try_submit(&self->job));

	/* What it got before it failed is given back at once. */
	EXPECT_GT(self->before + CHARGE / 2, file_number(GROUP "/memory.current", ""));
	EXPECT_EQ(0, try_buffer_create(&self->client, ATOMICQ_MEMORY_HOST, CHARGE / 2, &buffer));
}

TEST_F(charged, commands)
{
	struct job *job = &self->job;

	job_init(job, &self->client, ATOMICQ_ENGINE_AUTO);
	job_count(job, &(struct buffer){ self->client.results.handle, 4 }, NULL);
	gate_hold(&self->gate, job);

	/* One packet, padded to the greatest size that a packet can have. */
	struct atomicq_pkt_header *packet = shared_memory(64 * KIB);

	memcpy(packet, job->packets, job->args.packet_bytes);
	job->args.packet_bytes = packet->size = 64 * KIB - 8;
	job->args.packets = user_pointer(packet);
	for (uint64_t sum = 0; sum < CHARGE; sum += packet->size)
		job_submit(job);
	EXPECT_CHARGED();
}

TEST_HARNESS_MAIN
