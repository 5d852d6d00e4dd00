// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds an engine, feeds it, and gives it up when it fails. One thread waits
 * for its doorbell; or, with none, polls ever more slowly the longer nothing happens.
 */

#include <linux/delay.h>
#include <linux/device.h>
#include <linux/dma-fence.h>
#include <linux/kthread.h>
#include <linux/ratelimit.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>
#include <linux/suspend.h>

#include "params.h"
#include "ring.h"
#include "trace.h"

/* An answer is awaited without sleeping for this long, or longer from an engine that slept. */
#define ATOMICQ_RING_SPIN_NS		(50 * NSEC_PER_USEC)
#define ATOMICQ_RING_SPIN_WOKEN_NS	(300 * NSEC_PER_USEC)

/* For this long after it has sent a request, the thread looks for another. */
#define ATOMICQ_RING_LINGER_NS		(100 * NSEC_PER_USEC)

/* For this long, a submitter polls even though other tasks could use its CPU. */
#define ATOMICQ_RING_BUSY_POLL_NS	(100 * NSEC_PER_USEC)

/* The longest nap of a wait for an answer, with no doorbell. */
#define ATOMICQ_RING_ANSWER_NS		(2 * NSEC_PER_MSEC)

/* The longest nap of a search for an engine. */
#define ATOMICQ_RING_SEARCH_NS		(20 * NSEC_PER_MSEC)

void atomicq_ring_kick(struct atomicq_ring *ring)
{
	if (!atomic_xchg(&ring->kicked, 1))
		wake_up(&ring->wake);
}

struct aq_engine *atomicq_ring_engine(struct atomicq_ring *ring)
{
	struct aq_engine *engine;

	spin_lock(&ring->queue_lock);
	engine = atomicq_engine_get(ring->engine);
	spin_unlock(&ring->queue_lock);
	return engine;
}

/* The engine in use, or NULL. */
static struct aq_engine *atomicq_ring_active(struct atomicq_ring *ring)
{
	lockdep_assert_held(&ring->lock);

	return atomicq_engine_state(ring->engine) == ATOMICQ_RING_READY ? ring->engine : NULL;
}

static struct atomicq_request *atomicq_ring_oldest(struct atomicq_ring *ring)
{
	return atomicq_ring_active(ring) ? atomicq_engine_oldest(ring->engine) : NULL;
}

static void atomicq_ring_tell(struct atomicq_ring *ring, bool attached, const char *news)
{
	trace_atomicq_engine(ring->engine->number, attached, news);
	if (__ratelimit(&ring->log_limit))
		dev_info(ring->dev, "engine %llu %s: %s\n", ring->engine->number,
			 attached ? "attached" : "lost", news);
	atomicq_ring_kick(ring);
}

static void atomicq_ring_give_up(struct atomicq_ring *ring, const char *why)
{
	ring->nr_deep_losses += ring->engine->nr_sent > 1;
	atomicq_ring_tell(ring, false, why);
	atomicq_engine_give_up(ring->engine);
}

/* If there is no memory for it now, the next search tries again. */
static void atomicq_ring_attach(struct atomicq_ring *ring, struct atomicq_aperture *aperture)
{
	struct aq_engine *last = ring->engine;
	struct aq_engine *engine = atomicq_engine_create(aperture, last ? last->number + 1 : 1);

	if (!engine)
		return;
	aperture->expected_until = 0;
	spin_lock(&ring->queue_lock);
	ring->engine = engine;
	spin_unlock(&ring->queue_lock);
	atomicq_engine_put(last);
	atomicq_ring_tell(ring, true,
			  engine->caps & ATOMICQ_RING_CAP_GPU ? "it has a GPU" : "it has no GPU");
}

static void atomicq_ring_search(struct atomicq_ring *ring)
{
	struct atomicq_aperture *aperture, *found = NULL;
	u32 version = 0;

	list_for_each_entry(aperture, &ring->apertures, node) {
		bool ready = atomicq_aperture_greet(aperture);

		version = aperture->version ?: version;
		if (ready) {
			found = aperture;
			break;
		}
	}
	WRITE_ONCE(ring->version, version);
	if (found)
		atomicq_ring_attach(ring, found);
}

/* Looks at the engine, or for one. Here and below, @quick leaves slow requests to the thread. */
static void atomicq_ring_check(struct atomicq_ring *ring, bool quick)
{
	const char *why;

	if (ring->suspended)
		return;
	if (!atomicq_ring_active(ring)) {
		atomicq_ring_search(ring);
		return;
	}
	why = atomicq_engine_poll(ring->engine, quick);
	if (why)
		atomicq_ring_give_up(ring, why);
}

void atomicq_ring_enqueue(struct atomicq_ring *ring, struct atomicq_lane *lane,
			  struct atomicq_request *request)
{
	spin_lock(&ring->queue_lock);
	if (list_empty(&lane->requests))
		list_add_tail(&lane->node, &ring->lanes);
	list_add_tail(&request->node, &lane->requests);
	request->lane = lane;
	spin_unlock(&ring->queue_lock);
}

static void atomicq_ring_dequeue(struct atomicq_ring *ring, struct atomicq_request *request)
{
	lockdep_assert_held(&ring->queue_lock);

	list_del(&request->node);
	if (list_empty(&request->lane->requests))
		list_del(&request->lane->node);
	request->lane = NULL;
}

/* Returns true if @request was still waiting to be sent, and is the caller's again. */
bool atomicq_ring_withdraw(struct atomicq_ring *ring, struct atomicq_request *request)
{
	bool waiting;

	spin_lock(&ring->queue_lock);
	waiting = request->lane;
	if (waiting)
		atomicq_ring_dequeue(ring, request);
	spin_unlock(&ring->queue_lock);
	/* It may have been holding up smaller ones. */
	if (waiting)
		atomicq_ring_kick(ring);
	return waiting;
}

static bool atomicq_ring_can_take(struct atomicq_ring *ring, const struct atomicq_request *request,
				  bool quick)
{
	if (atomicq_engine_is_lost(request->engine))
		return true;
	if (ring->suspended || (quick && request->slow))
		return false;
	return atomicq_engine_has_room(request->engine, request);
}

/*
 * Sends the next lane's first request, or ends it if its engine is lost, and returns
 * true. One that has to wait for room stays next, or small ones would starve it.
 */
static bool atomicq_ring_send(struct atomicq_ring *ring, bool quick)
{
	struct atomicq_request *request = NULL;
	struct atomicq_lane *lane;

	lockdep_assert_held(&ring->lock);

	spin_lock(&ring->queue_lock);
	lane = list_first_entry_or_null(&ring->lanes, struct atomicq_lane, node);
	if (lane)
		request = list_first_entry(&lane->requests, struct atomicq_request, node);
	if (!request || !atomicq_ring_can_take(ring, request, quick)) {
		spin_unlock(&ring->queue_lock);
		return false;
	}
	list_move_tail(&lane->node, &ring->lanes);
	atomicq_ring_dequeue(ring, request);
	spin_unlock(&ring->queue_lock);

	if (atomicq_engine_is_lost(request->engine)) {
		request->done(request, NULL);
		return true;
	}
	if (request->is_job)
		request->fault = atomicq_faults_next(&ring->faults);
	atomicq_engine_send(request->engine, request);
	return true;
}

/* A nap of an eighth of the wait so far makes nothing more than an eighth late. */
static s64 atomicq_ring_back_off(ktime_t since, s64 longest)
{
	s64 waited = ktime_get() - since;

	return waited < ATOMICQ_RING_SPIN_NS ? 0 : min(waited / 8, longest);
}

/* A submitter that does not wait may have more, and waking the thread costs it more than a job. */
static bool atomicq_ring_is_worth_lingering(const struct atomicq_ring *ring)
{
	return ktime_get() - ring->last_sent < ATOMICQ_RING_LINGER_NS && single_task_running();
}

static bool atomicq_ring_is_worth_spinning(const struct atomicq_request *oldest)
{
	return ktime_get() - oldest->started <
	       (oldest->woke_engine ? ATOMICQ_RING_SPIN_WOKEN_NS : ATOMICQ_RING_SPIN_NS);
}

/* Returns true if the engine will ring when it answers the oldest request. */
static bool atomicq_ring_sleep(struct atomicq_ring *ring)
{
	return atomicq_aperture_sleep(ring->engine->aperture, ring->engine->nr_sent);
}

/* Does what there is to do. Returns how many nanoseconds may pass before the next call. */
static s64 atomicq_ring_step(struct atomicq_ring *ring)
{
	struct atomicq_aperture *aperture;
	struct atomicq_request *oldest;
	s64 nap = KTIME_MAX;

	atomicq_ring_check(ring, false);
	if (atomicq_ring_send(ring, false)) {
		ring->last_sent = ktime_get();
		return 0;
	}
	if (ring->suspended)
		return nap;
	/* The last of them kicks, or has the engine ring. But it may have been preempted. */
	if (atomicq_ring_active(ring) && atomic_read(&ring->nr_pollers))
		return ATOMICQ_RING_ANSWER_NS;
	if (atomicq_ring_is_worth_lingering(ring))
		return 0;

	oldest = atomicq_ring_oldest(ring);
	if (oldest && !ring->engine->aperture->doorbell)
		return atomicq_ring_back_off(oldest->started, ATOMICQ_RING_ANSWER_NS);
	if (oldest && (atomicq_ring_is_worth_spinning(oldest) || !atomicq_ring_sleep(ring)))
		return 0;
	/* The heartbeat and the deadline are watched whether or not the doorbell works. */
	if (atomicq_ring_active(ring))
		return ATOMICQ_RING_WATCH_MS * NSEC_PER_MSEC;
	list_for_each_entry(aperture, &ring->apertures, node)
		nap = min(nap, atomicq_ring_back_off(aperture->offered, ATOMICQ_RING_SEARCH_NS));
	return nap;
}

static int atomicq_ring_thread(void *data)
{
	struct atomicq_ring *ring = data;

	while (!kthread_should_stop()) {
		bool cookie = dma_fence_begin_signalling();
		/* Fully ordered: whatever came with a kick that this swallows is seen below. */
		bool kicked = atomic_xchg(&ring->kicked, 0);
		s64 nap;

		mutex_lock(&ring->lock);
		ring->nr_wakeups += kicked;
		nap = atomicq_ring_step(ring);
		mutex_unlock(&ring->lock);
		dma_fence_end_signalling(cookie);

		if (nap)
			wait_event_interruptible_hrtimeout(ring->wake, atomic_read(&ring->kicked) ||
							   kthread_should_stop(), nap);
		cond_resched();
	}
	return 0;
}

/* Does the quick part of the thread's work. Returns false if the rest is holding it up. */
static bool atomicq_ring_help(struct atomicq_ring *ring)
{
	struct atomicq_request *oldest;
	bool moving;

	if (!mutex_trylock(&ring->lock))
		return true;
	if (atomicq_ring_oldest(ring))
		atomicq_ring_check(ring, true);
	moving = atomicq_ring_send(ring, true);
	oldest = atomicq_ring_oldest(ring);
	if (!moving)
		moving = oldest && !oldest->slow && !ring->suspended && list_empty(&ring->lanes);
	mutex_unlock(&ring->lock);
	return moving;
}

/* Leaves what is unfinished to the thread, which can sleep on if the engine will wake it. */
static void atomicq_ring_hand_over(struct atomicq_ring *ring)
{
	bool kick = true;

	if (mutex_trylock(&ring->lock)) {
		kick = ring->suspended || !list_empty(&ring->lanes) ||
		       (atomicq_ring_oldest(ring) && !atomicq_ring_sleep(ring));
		mutex_unlock(&ring->lock);
	}
	if (kick)
		atomicq_ring_kick(ring);
}

/* A short spin costs less than changing tasks. A long one takes only a CPU that would be idle. */
static bool atomicq_ring_may_poll(ktime_t since)
{
	u64 waited = ktime_get() - since;

	if (need_resched() || signal_pending(current))
		return false;
	return waited < atomicq_param(poll_us) * NSEC_PER_USEC &&
	       (waited < ATOMICQ_RING_BUSY_POLL_NS || single_task_running());
}

/*
 * In place of a kick, for a caller who is about to wait for @fence. It does the
 * thread's work for a while, so that a quick answer wakes no thread at all.
 */
void atomicq_ring_poll(struct atomicq_ring *ring, struct dma_fence *fence)
{
	ktime_t since = ktime_get();

	atomic_inc(&ring->nr_pollers);
	while (atomicq_ring_help(ring) && !dma_fence_is_signaled(fence) &&
	       atomicq_ring_may_poll(since))
		cpu_relax();
	/* Those who stay look after a quick request, but leave a slow one to the thread. */
	if (atomic_dec_and_test(&ring->nr_pollers) || !dma_fence_is_signaled(fence))
		atomicq_ring_hand_over(ring);
}

/* Looks at an idle engine, or for one, unless someone is at the ring and doing so already. */
void atomicq_ring_refresh(struct atomicq_ring *ring)
{
	if (!mutex_trylock(&ring->lock))
		return;
	if (!atomicq_ring_oldest(ring))
		atomicq_ring_check(ring, true);
	mutex_unlock(&ring->lock);
}

/* For debugfs. Gives -ENODEV if there is none. */
int atomicq_ring_lose_engine(struct atomicq_ring *ring)
{
	int ret = 0;

	mutex_lock(&ring->lock);
	if (atomicq_ring_active(ring))
		atomicq_ring_give_up(ring, "a fault was injected");
	else
		ret = -ENODEV;
	mutex_unlock(&ring->lock);
	return ret;
}

static bool atomicq_ring_is_taken(struct atomicq_ring *ring)
{
	struct atomicq_aperture *aperture;

	atomicq_ring_check(ring, true);
	if (atomicq_ring_active(ring))
		return true;
	list_for_each_entry(aperture, &ring->apertures, node)
		if (ktime_before(ktime_get(), aperture->expected_until))
			return true;
	return false;
}

/*
 * An @exclusive aperture comes with an engine, which has no use for it while
 * another is alive: -EBUSY. Any other is watched until an engine appears.
 */
int atomicq_ring_add_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture,
			      bool exclusive)
{
	int ret = 0;

	mutex_lock(&ring->lock);
	if (exclusive && atomicq_ring_is_taken(ring)) {
		ret = -EBUSY;
	} else {
		if (exclusive)
			aperture->expected_until =
				ktime_add_ms(ktime_get(), atomicq_param(heartbeat_timeout_ms));
		list_add_tail(&aperture->node, &ring->apertures);
	}
	mutex_unlock(&ring->lock);
	atomicq_ring_kick(ring);
	return ret;
}

/* Waits for no engine. Afterwards the memory is not touched again. */
void atomicq_ring_remove_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture)
{
	mutex_lock(&ring->lock);
	if (ring->engine && ring->engine->aperture == aperture)
		atomicq_ring_give_up(ring, "its aperture was taken away");
	atomicq_aperture_leave(aperture);
	list_del(&aperture->node);
	mutex_unlock(&ring->lock);
	atomicq_ring_kick(ring);
}

static bool atomicq_ring_is_busy(struct atomicq_ring *ring)
{
	bool busy;

	mutex_lock(&ring->lock);
	busy = atomicq_ring_oldest(ring) || !list_empty(&ring->lanes);
	mutex_unlock(&ring->lock);
	return busy;
}

/*
 * Other drivers may wait for our fences on their way to sleep. But user space may have
 * frozen a healthy engine already, so the wait ends well before either timeout.
 */
static void atomicq_ring_drain(struct atomicq_ring *ring)
{
	u64 ms = min(atomicq_param(heartbeat_timeout_ms), atomicq_param(deadline_ms)) / 2;
	ktime_t end = ktime_add_ms(ktime_get(), ms);

	while (atomicq_ring_is_busy(ring) && ktime_before(ktime_get(), end))
		msleep(ATOMICQ_RING_WATCH_MS);
}

static void atomicq_ring_set_power(struct atomicq_ring *ring, bool draining, bool suspended)
{
	mutex_lock(&ring->lock);
	WRITE_ONCE(ring->draining, draining);
	ring->suspended = suspended;
	if (atomicq_ring_active(ring))
		atomicq_engine_restart_clocks(ring->engine);
	mutex_unlock(&ring->lock);
	atomicq_ring_kick(ring);
}

/*
 * A local engine is frozen long before the devices are, and an ivshmem device has no
 * memory while it is off. Neither is the engine's fault, so its clocks start again.
 */
static int atomicq_ring_pm_notify(struct notifier_block *pm, unsigned long event, void *unused)
{
	struct atomicq_ring *ring = container_of(pm, struct atomicq_ring, pm);
	bool sleep = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
		     event == PM_RESTORE_PREPARE;

	if (sleep) {
		atomicq_ring_set_power(ring, true, false);
		atomicq_ring_drain(ring);
	}
	atomicq_ring_set_power(ring, sleep, sleep);
	return NOTIFY_DONE;
}

int atomicq_ring_init(struct atomicq_ring *ring, struct device *dev)
{
	ring->dev = dev;
	init_waitqueue_head(&ring->wake);
	mutex_init(&ring->lock);
	INIT_LIST_HEAD(&ring->apertures);
	ratelimit_default_init(&ring->log_limit);
	/* Or the count of dropped messages would be logged as a warning. */
	ratelimit_set_flags(&ring->log_limit, RATELIMIT_MSG_ON_RELEASE);
	spin_lock_init(&ring->queue_lock);
	INIT_LIST_HEAD(&ring->lanes);

	ring->thread = kthread_run(atomicq_ring_thread, ring, "atomicq-ring");
	if (IS_ERR(ring->thread))
		return PTR_ERR(ring->thread);
	ring->pm.notifier_call = atomicq_ring_pm_notify;
	register_pm_notifier(&ring->pm);
	return 0;
}

/* The apertures and the clients are gone, but requests to free their buffers may be left. */
void atomicq_ring_fini(struct atomicq_ring *ring)
{
	unregister_pm_notifier(&ring->pm);
	kthread_stop(ring->thread);
	mutex_lock(&ring->lock);
	while (atomicq_ring_send(ring, false))
		;
	mutex_unlock(&ring->lock);
	atomicq_engine_put(ring->engine);
	mutex_destroy(&ring->lock);
}
