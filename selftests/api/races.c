// SPDX-License-Identifier: GPL-2.0-only
/*
 * System scope and atomicq_apply() against threads that use C11 atomics. The
 * threads keep going for as long as the jobs do, so the two really overlap.
 */
#include <kselftest_harness.h>

#include <sched.h>
#include <stdatomic.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_EVERY_PATH(races);

#define JOB_OPS 2000

struct race {
	struct rig *rig;
	struct atomicq_buffer *buffer; /* 16 bytes to fight over, then a u32 that stays 0 */
	uint8_t *memory;
	enum atomicq_type type;
	unsigned int lane;
	unsigned int jobs;
	atomic_bool over;
	_Atomic uint64_t by_threads;
};

static struct race start_race(struct rig *rig, uint64_t size)
{
	struct race race = { .rig = rig };

	if (rig->engine != ATOMICQ_ENGINE_CPU)
		rig_allow_fallback(rig);
	race.buffer = new_buffer(rig->device, ATOMICQ_MEMORY_HOST, size);
	race.memory = mapping_of(race.buffer);
	return race;
}

/* No GPU is atomic against the host's threads, so these jobs go to the CPU and say why. */
static void check_on_cpu(const struct rig *rig, const struct atomicq_status *status)
{
	REQUIRE(status->engine == ATOMICQ_ENGINE_CPU);
	REQUIRE(rig->engine == ATOMICQ_ENGINE_CPU || status->reason == ATOMICQ_REASON_SYSTEM_SCOPE);
}

static void run_on_cpu(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf)
{
	struct atomicq_status status;

	MUST(atomicq_queue_run(rig->queue, cmdbuf, &status));
	check_on_cpu(rig, &status);
}

/* An op for which the element counts how often it was applied. */
static struct atomicq_scatter counting_scatter(const struct race *race)
{
	return (struct atomicq_scatter){
		ATOMICQ_OP_ADD,
		race->type,
		.scope = ATOMICQ_SCOPE_SYSTEM,
		.count = JOB_OPS,
		.target = { race->buffer, race->lane * aq_type_size(race->type) },
		.rows = 1,
		.index = { { race->buffer, 16, ATOMICQ_ZERO } },
		.constant = { number(race->type, 1) },
	};
}

static void count_with_jobs(struct race *race)
{
	struct atomicq_scatter scatter = counting_scatter(race);
	struct atomicq_atomic atomic = {
		ATOMICQ_OP_ADD,
		race->type,
		ATOMICQ_SCOPE_SYSTEM,
		.buffer = race->buffer,
		.offset = scatter.target.offset,
		.operand = { scatter.constant[0] },
	};
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(race->rig->device);

	for (unsigned int n = 0; n < race->jobs; n++) {
		atomicq_cmdbuf_reset(cmdbuf);
		scatter.mode = n % 2;
		scatter.order = atomic.order = n % 5;
		scatter.count = JOB_OPS - 101;
		MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
		for (unsigned int i = 0; i < 101; i++)
			MUST(atomicq_cmdbuf_atomic(cmdbuf, &atomic));
		run_on_cpu(race->rig, cmdbuf);
	}
	atomic_store(&race->over, true);
}

static void c11_add_one(void *target, enum atomicq_type type)
{
	double seen;

	if (type == ATOMICQ_F64) {
		seen = atomic_load((_Atomic double *)target);
		while (!atomic_compare_exchange_weak((_Atomic double *)target, &seen, seen + 1))
			;
	} else if (aq_type_size(type) == 1) {
		atomic_fetch_add((_Atomic uint8_t *)target, 1);
	} else if (aq_type_size(type) == 2) {
		atomic_fetch_add((_Atomic uint16_t *)target, 1);
	} else if (aq_type_size(type) == 4) {
		atomic_fetch_add((_Atomic uint32_t *)target, 1);
	} else {
		atomic_fetch_add((_Atomic uint64_t *)target, 1);
	}
}

/* On a machine with few cores, a thread that never let go would starve the engine. */
static bool keep_going(struct race *race, uint64_t done)
{
	if (done % 1024 == 1023)
		sched_yield();
	return !atomic_load_explicit(&race->over, memory_order_relaxed);
}

static void fight_over_one_word(void *context, unsigned int thread)
{
	struct race *race = context;
	void *target = race->memory + race->lane * aq_type_size(race->type);
	uint64_t done = 0;

	if (!thread) {
		count_with_jobs(race);
		return;
	}
	for (; keep_going(race, done); done++) {
		if (thread == 1)
			c11_add_one(target, race->type);
		else
			MUST(atomicq_apply(ATOMICQ_OP_ADD, race->type, target,
					   number(race->type, 1), bits(0), done % 5, NULL));
	}
	race->by_threads += done;
}

static void run_race(struct race *race, enum atomicq_type type, unsigned int lane,
		     void (*run)(void *, unsigned int))
{
	memset(race->memory, 0, 16);
	race->type = type;
	race->lane = lane;
	race->over = false;
	race->by_threads = 0;
	run_threads(3, run, race);
}

TEST_F_SLOW(races, nothing_is_lost_on_one_word)
{
	static const enum atomicq_type types[] = { ATOMICQ_U8, ATOMICQ_I16, ATOMICQ_U32,
						   ATOMICQ_I64, ATOMICQ_F64 };
	struct race race = start_race(&self->rig, 32);

	race.jobs = effort(200);
	for (size_t n = 0; n < ARRAY_SIZE(types); n++) {
		const unsigned int width = aq_type_size(types[n]);

		run_race(&race, types[n], 1, fight_over_one_word);
		EXPECT_EQ(number(types[n], (double)(race.by_threads + race.jobs * JOB_OPS)).lo,
			  value_load(race.memory + width, width).lo);
	}
}

/* Plain stores, which a wider read-modify-write next door would now and then undo. */
static void guard_the_neighbours(struct race *race)
{
	const unsigned int width = aq_type_size(race->type);
	_Atomic uint8_t *bytes = (_Atomic uint8_t *)race->memory;

	for (uint64_t round = 0; keep_going(race, round); round++) {
		for (unsigned int i = 0; i < 16; i++) {
			if (i / width == race->lane)
				continue;
			REQUIRE(atomic_load_explicit(&bytes[i], memory_order_relaxed) ==
				(uint8_t)round);
			atomic_store_explicit(&bytes[i], round + 1, memory_order_relaxed);
		}
	}
}

static void work_next_door(void *context, unsigned int thread)
{
	if (thread == 1)
		guard_the_neighbours(context);
	else
		fight_over_one_word(context, thread);
}

TEST_F_SLOW(races, narrow_ops_leave_their_neighbours)
{
	static const enum atomicq_type types[] = { ATOMICQ_I8, ATOMICQ_U16, ATOMICQ_F16,
						   ATOMICQ_BF16 };
	struct race race = start_race(&self->rig, 32);

	race.jobs = effort(40);
	for (size_t n = 0; n < ARRAY_SIZE(types); n++) {
		const unsigned int width = aq_type_size(types[n]);

		for (unsigned int lane = 0; lane < 4 / width; lane++) {
			double sum;

			run_race(&race, types[n], lane, work_next_door);
			sum = (double)(race.by_threads + race.jobs * JOB_OPS);
			/* A 16-bit float stops counting early. */
			if (aq_type_is_float(types[n]))
				sum = 2 << float_format(types[n])->fraction_bits;
			EXPECT_EQ(number(types[n], sum).lo,
				  value_load(race.memory + lane * width, width).lo);
		}
	}
}

/* A value with equal halves goes in, so one with unequal halves was torn. */
static void swap_wide_values(void *context, unsigned int thread)
{
	struct race *race = context;
	struct atomicq_value old;
	struct atomicq_scatter scatter = counting_scatter(race);
	struct atomicq_value *olds = (void *)(race->memory + 32);
	struct atomicq_cmdbuf *cmdbuf;

	for (uint64_t n = 1; thread && keep_going(race, n); n++) {
		MUST(atomicq_apply(n % 2 ? ATOMICQ_OP_EXCHANGE : ATOMICQ_OP_LOAD, ATOMICQ_B128,
				   race->memory, (struct atomicq_value){ n, n }, bits(0),
				   ATOMICQ_ORDER_RELAXED, &old));
		REQUIRE(old.lo == old.hi);
	}
	if (thread)
		return;

	cmdbuf = new_cmdbuf(race->rig->device);
	scatter.op = ATOMICQ_OP_EXCHANGE;
	scatter.constant[0] = (struct atomicq_value){ UINT64_MAX, UINT64_MAX };
	scatter.old = (struct atomicq_array){ race->buffer, 32 };
	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
	for (unsigned int n = 0; n < race->jobs; n++) {
		run_on_cpu(race->rig, cmdbuf);
		for (unsigned int i = 0; i < JOB_OPS; i++)
			REQUIRE(olds[i].lo == olds[i].hi);
	}
	atomic_store(&race->over, true);
}

TEST_F_SLOW(races, b128_does_not_tear)
{
	struct race race = start_race(&self->rig, 32 + 16 * JOB_OPS);

	if (!(query(self->rig.device, ATOMICQ_PARAM_FEATURES) & ATOMICQ_FEATURE_SYSTEM_B128))
		TEST_SKIP(return, "this CPU has no 16-byte compare-and-swap");
	race.jobs = effort(200);
	run_race(&race, ATOMICQ_B128, 0, swap_wide_values);
}

#define MESSAGE_WORDS 64

/* The payload is written and read plainly: only the flags order it. */
struct mailbox {
	_Atomic uint64_t sent, received;
	uint64_t payload[MESSAGE_WORDS];
};

static void await(_Atomic uint64_t *flag, uint64_t value)
{
	while (atomic_load_explicit(flag, memory_order_acquire) != value)
		sched_yield();
}

static void read_messages(struct mailbox *box, uint64_t count)
{
	for (uint64_t n = 1; n <= count; n++) {
		await(&box->sent, n);
		for (unsigned int i = MESSAGE_WORDS; i--;)
			REQUIRE(box->payload[i] == n);
		atomic_store_explicit(&box->received, n, memory_order_release);
	}
}

static void send_from_jobs(void *context, unsigned int thread)
{
	struct race *race = context;
	struct mailbox *box = (void *)race->memory;
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(race->rig->device);

	if (thread) {
		read_messages(box, race->jobs);
		return;
	}
	for (uint64_t n = 1; n <= race->jobs; n++) {
		atomicq_cmdbuf_reset(cmdbuf);
		MUST(atomicq_cmdbuf_fill(cmdbuf, race->buffer, offsetof(struct mailbox, payload),
					 sizeof(box->payload), ATOMICQ_U64, bits(n)));
		MUST(atomicq_cmdbuf_atomic(
			cmdbuf, &(struct atomicq_atomic){
					ATOMICQ_OP_EXCHANGE, ATOMICQ_U64, ATOMICQ_SCOPE_SYSTEM,
					ATOMICQ_ORDER_RELEASE, .buffer = race->buffer,
					.operand = { bits(n) } }));
		run_on_cpu(race->rig, cmdbuf);
		await(&box->received, n);
	}
}

TEST_F_SLOW(races, a_job_releases_a_message)
{
	struct race race = start_race(&self->rig, sizeof(struct mailbox));

	race.jobs = effort(2000);
	run_threads(2, send_from_jobs, &race);
	EXPECT_EQ(race.jobs, read_word(race.buffer, offsetof(struct mailbox, received)));
}

/*
 * A thread writes word n and then releases n + 1 as the count. The job acquires
 * the count, and uses it as the index of a gather: it must find what was written.
 */
static void receive_in_jobs(void *context, unsigned int thread)
{
	struct race *race = context;
	const uint64_t words = atomicq_buffer_size(race->buffer) / 8;
	uint64_t *log = (void *)race->memory, *got;
	struct atomicq_buffer *result;
	struct atomicq_cmdbuf *cmdbuf;

	for (uint64_t n = 1; thread && n < words; n++) {
		log[n] = ~n;
		atomic_store_explicit((_Atomic uint64_t *)log, n, memory_order_release);
		if (n % 16 == 0)
			sched_yield();
	}
	if (thread)
		return;

	result = new_buffer(race->rig->device, ATOMICQ_MEMORY_HOST, 16);
	got = mapping_of(result);
	cmdbuf = new_cmdbuf(race->rig->device);
	MUST(atomicq_cmdbuf_scatter(
		cmdbuf, &(struct atomicq_scatter){
				ATOMICQ_OP_LOAD, ATOMICQ_U64, .scope = ATOMICQ_SCOPE_SYSTEM,
				.order = ATOMICQ_ORDER_ACQUIRE, .count = 1,
				.target = { race->buffer }, .old = { result } }));
	MUST(atomicq_cmdbuf_scatter(
		cmdbuf, &(struct atomicq_scatter){
				ATOMICQ_OP_LOAD, ATOMICQ_U64, .scope = ATOMICQ_SCOPE_SYSTEM,
				.count = 1, .target = { race->buffer }, .index = { { result } },
				.old = { result, 8 } }));
	do {
		run_on_cpu(race->rig, cmdbuf);
		REQUIRE(!got[0] || got[1] == ~got[0]);
	} while (got[0] != words - 1);
}

TEST_F_SLOW(races, a_job_acquires_a_message)
{
	struct race race = start_race(&self->rig, 8 * effort(20000));

	run_threads(2, receive_in_jobs, &race);
	EXPECT_EQ(effort(20000) - 1, read_word(race.buffer, 0));
}

static void send_with_apply(void *context, unsigned int thread)
{
	struct mailbox *box = context;
	struct atomicq_value seen;

	if (thread) {
		read_messages(box, effort(20000));
		return;
	}
	for (uint64_t n = 1; n <= effort(20000); n++) {
		for (unsigned int i = 0; i < MESSAGE_WORDS; i++)
			box->payload[i] = n;
		MUST(atomicq_apply(n % 2 ? ATOMICQ_OP_EXCHANGE : ATOMICQ_OP_MAX, ATOMICQ_U64,
				   &box->sent, bits(n), bits(0), ATOMICQ_ORDER_RELEASE, NULL));
		do {
			sched_yield();
			MUST(atomicq_apply(ATOMICQ_OP_LOAD, ATOMICQ_U64, &box->received, bits(0),
					   bits(0), ATOMICQ_ORDER_ACQUIRE, &seen));
		} while (seen.lo != n);
	}
}

ON_ONE_PATH(no_device, cpu, PATH_CPU);

/* x86 orders these whatever is asked for. There it takes ThreadSanitizer to see a weak one. */
TEST_F_SLOW(no_device, apply_passes_a_message)
{
	struct mailbox box = { 0 };

	run_threads(2, send_with_apply, &box);
	EXPECT_EQ(effort(20000), (uint64_t)box.received);
}

PATH_MAIN
