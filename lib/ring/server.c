// SPDX-License-Identifier: MIT
/* An engine as a whole: an executor of its own, an aperture, and the threads that attend to it. */

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/backend.h"
#include "lib/executors.h"
#include "lib/ring/aperture.h"
#include "lib/ring/doorbell.h"
#include "lib/ring/engine.h"

/* More than any module sends. It bounds what a guest that is no module can ask for. */
#define MAX_WORK (1ULL << 32)

/* After a request: spin, then yield, then sleep; with no doorbell, ever longer. */
#define SPIN_NS 50000
#define YIELD_NS 1000000
#define SLEEP_SHARE 16
#define MAX_SLEEP_NS (5 * AQ_NS_PER_MS)

/* A guest that reboots does not ring, nor does one that has gone wrong. */
#define DOORBELL_SLEEP_NS (50 * AQ_NS_PER_MS)

struct atomicq_server {
	struct atomicq_device *device;
	struct aq_aperture aperture;
	struct aq_doorbell doorbell;
	struct aq_engine engine;
	atomic_bool stopping;

	pthread_mutex_t lock;
	pthread_t heart; /* while it is running */
	pthread_cond_t run_ended;
	bool running; /* under the lock */
};

static u64 default_max_memory(const struct atomicq_device *device)
{
	/* A GPU refuses what it does not have, where the kernel would promise it and kill later. */
	if (device->features & ATOMICQ_FEATURE_GPU)
		return UINT64_MAX;
	return (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
}

static void unpin(struct atomicq_server *server)
{
	struct aq_executor *executor = server->engine.executor;

	if (executor->ops->unpin)
		executor->ops->unpin(executor, server->aperture.memory);
}

static int attach(struct atomicq_server *server, const struct atomicq_server_desc *desc)
{
	struct aq_engine *engine = &server->engine;
	struct aq_executor *executor = engine->executor;
	struct aq_aperture *aperture = &server->aperture;
	int ret;

	ret = aq_aperture_open(aperture, desc);
	if (ret)
		return ret;
	ret = aq_doorbell_open(&server->doorbell);
	if (!ret && desc->socket)
		ret = aq_doorbell_listen(&server->doorbell, desc->socket, aperture->fd);
	if (!ret && executor->ops->pin)
		ret = executor->ops->pin(executor, aperture->memory, aperture->size,
					 aq_thread_error());
	if (ret)
		goto close_aperture;

	if (server->device->features & ATOMICQ_FEATURE_GPU)
		engine->caps |= ATOMICQ_RING_CAP_GPU;
	if (!desc->file)
		engine->caps |= ATOMICQ_RING_CAP_DOORBELL;
	engine->aperture = aperture->memory;
	engine->size = aperture->size;
	engine->max_memory = desc->max_memory ?: default_max_memory(server->device);
	engine->owner = aq_aperture_owner();
	engine->max_work = MAX_WORK;
	ret = aq_engine_start(engine);
	if (ret)
		goto unpin;
	ret = desc->file ? 0 : aq_aperture_lend(aperture, server->doorbell.own);
	if (!ret)
		return 0;

	aq_engine_stop(engine);
unpin:
	unpin(server);
close_aperture:
	aq_doorbell_close(&server->doorbell);
	aq_aperture_close(aperture);
	return ret;
}

int atomicq_server_create(struct atomicq_device *device, const struct atomicq_server_desc *desc,
			  struct atomicq_server **server)
{
	AQ_DEFER_CANCEL;
	static const struct atomicq_server_desc defaults;
	struct atomicq_server *fresh;
	int ret;

	if (!server)
		return aq_fail_null("server");
	*server = NULL;
	if (!desc)
		desc = &defaults;
	ret = aq_device_check(device) ?: AQ_CHECK_RESERVED(desc);
	if (ret)
		return ret;
	if (!aq_executor_entry(device->desc.backend))
		return aq_fail(-EINVAL,
			       "the ring is served by an in-process backend, such as cpu or cuda");

	if (desc->socket && !desc->file)
		return aq_fail(-EINVAL, "a socket hands QEMU the aperture's file, so it needs one");

	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return aq_fail_memory();
	fresh->device = device;
	ret = aq_executor_open(&device->desc, &fresh->engine.executor);
	if (ret)
		goto free_server;
	ret = attach(fresh, desc);
	if (ret)
		goto close_executor;

	aq_ref_get(&device->refs);
	pthread_mutex_init(&fresh->lock, NULL);
	aq_cond_init(&fresh->run_ended);
	*server = fresh;
	return 0;

close_executor:
	fresh->engine.executor->ops->close(fresh->engine.executor);
free_server:
	free(fresh);
	return ret;
}

static void notify_module(struct atomicq_server *server)
{
	if (!aq_engine_must_notify(&server->engine))
		return;
	if (server->doorbell.guest >= 0)
		aq_doorbell_ring(server->doorbell.guest);
	else
		aq_aperture_notify(&server->aperture);
}

void atomicq_server_destroy(struct atomicq_server *server)
{
	AQ_DEFER_CANCEL;

	if (!server || aq_device_inherited(server->device))
		return;
	aq_engine_stop(&server->engine);
	notify_module(server);
	unpin(server);
	/* The next engine may have the file only once the GPU is done with it. */
	server->engine.executor->ops->close(server->engine.executor);
	aq_doorbell_close(&server->doorbell);
	aq_aperture_close(&server->aperture);
	pthread_cond_destroy(&server->run_ended);
	pthread_mutex_destroy(&server->lock);
	aq_device_put(server->device);
	free(server);
}

/* On a thread of its own, so that a long job is not taken for a dead engine. */
static void *beat(void *argument)
{
	struct atomicq_server *server = argument;

	pthread_mutex_lock(&server->lock);
	while (server->running) {
		aq_engine_beat(&server->engine);
		aq_cond_wait_until(&server->run_ended, &server->lock,
				   aq_deadline(ATOMICQ_RING_HEARTBEAT_MS / 2 * AQ_NS_PER_MS));
	}
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

/* Only a QEMU that has connected to this engine can ring it, so the offer waits for one. */
static int welcome_guest(struct atomicq_server *server)
{
	struct aq_engine *engine = &server->engine;
	int ret;

	if (!aq_doorbell_accept(&server->doorbell) || engine->caps & ATOMICQ_RING_CAP_DOORBELL)
		return 0;
	pthread_mutex_lock(&server->lock);
	engine->caps |= ATOMICQ_RING_CAP_DOORBELL;
	ret = aq_engine_restart(engine);
	pthread_mutex_unlock(&server->lock);
	return ret;
}

/* This is the one place where the thread can be cancelled. */
static int sleep_for(struct atomicq_server *server, s64 ns, int cancel_state)
{
	bool knocked;

	aq_cancel_restore(&cancel_state);
	knocked = aq_doorbell_wait(&server->doorbell, ns);
	aq_cancel_disable();
	return knocked ? welcome_guest(server) : 0;
}

static int rest(struct atomicq_server *server, s64 idle_ns, int cancel_state)
{
	int ret = 0;

	if (idle_ns <= YIELD_NS) {
		if (idle_ns > SPIN_NS)
			sched_yield();
		return 0;
	}
	if (!aq_engine_has_doorbell(&server->engine))
		return sleep_for(server, (s64)aq_min(idle_ns / SLEEP_SHARE, MAX_SLEEP_NS),
				 cancel_state);
	if (aq_engine_sleep(&server->engine))
		ret = sleep_for(server, DOORBELL_SLEEP_NS, cancel_state);
	aq_engine_wake(&server->engine);
	return ret;
}

static int serve(struct atomicq_server *server, int cancel_state)
{
	s64 last_busy = aq_now();
	int ret = 0;

	while (ret >= 0 && !atomic_exchange(&server->stopping, false)) {
		ret = aq_engine_step(&server->engine);
		if (ret) {
			notify_module(server);
			last_busy = aq_now();
		} else {
			ret = rest(server, aq_now() - last_busy, cancel_state);
		}
	}
	return ret < 0 ? ret : 0;
}

/* Returns whether that changed anything. */
static bool set_running(struct atomicq_server *server, bool running)
{
	bool changed;

	pthread_mutex_lock(&server->lock);
	changed = server->running != running;
	server->running = running;
	pthread_cond_signal(&server->run_ended);
	pthread_mutex_unlock(&server->lock);
	return changed;
}

static void end_run(void *argument)
{
	struct atomicq_server *server = argument;
	pthread_t heart = server->heart;

	set_running(server, false);
	pthread_join(heart, NULL);
}

static int serve_and_end(struct atomicq_server *server, int cancel_state)
{
	int ret;

	pthread_cleanup_push(end_run, server);
	ret = serve(server, cancel_state);
	pthread_cleanup_pop(true);
	return ret;
}

int atomicq_server_run(struct atomicq_server *server)
{
	AQ_DEFER_CANCEL;
	int ret = AQ_CHECK(server);

	if (ret)
		return ret;
	if (!set_running(server, true))
		return aq_fail(-EBUSY, "another thread is running this server");
	ret = aq_thread_start(&server->heart, "atomicq-beat", beat, server);
	if (!ret)
		return serve_and_end(server, cancel_state);
	set_running(server, false);
	return ret;
}

void atomicq_server_stop(struct atomicq_server *server)
{
	if (!server)
		return;
	server->stopping = true;
	aq_doorbell_ring(server->doorbell.own);
}

void atomicq_server_get_counters(const struct atomicq_server *server,
				 struct atomicq_server_counters *counters)
{
	if (!counters)
		return;
	*counters = (struct atomicq_server_counters){};
	if (!server)
		return;
	counters->jobs = server->engine.jobs;
	counters->refused = server->engine.refused;
	counters->generations = server->engine.generations;
}
