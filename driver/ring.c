// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds an engine, feeds it, and gives it up when it fails. There is no
 * interrupt, so one thread polls, ever more slowly the longer nothing happens.
 */

#include <linux/device.h>
#include <linux/dma-fence.h>
#include <linux/kthread.h>
#include <linux/ratelimit.h>

#include "params.h"
#include "ring.h"
#include "trace.h"

/* An answer is awaited without sleeping for this long, and then with naps up to the next. */
#define ATOMICQ_RING_SPIN_NS		(50 * NSEC_PER_USEC)
#define ATOMICQ_RING_ANSWER_NS		(2 * NSEC_PER_MSEC)

/* The longest nap of a search for an engine. */
#define ATOMICQ_RING_SEARCH_NS		(20 * NSEC_PER_MSEC)

static void atomicq_ring_kick(struct atomicq_ring *ring)
{
	if (!atomic_xchg(&ring->kicked, 1))
		wake_up(&ring->wake);
}

struct atomicq_ring_status atomicq_ring_status(struct atomicq_ring *ring)
{
	struct atomicq_ring_status status;

	spin_lock(&ring->queue_lock);
	status = ring->status;
	spin_unlock(&ring->queue_lock);
	return status;
}

static void atomicq_ring_set_engine(struct atomicq_ring *ring, struct atomicq_aperture *aperture,
				    const char *news)
{
	struct atomicq_ring_status *status = &ring->status;

	lockdep_assert_held(&ring->lock);

	ring->active = aperture;
	spin_lock(&ring->queue_lock);
	status->state = aperture ? ATOMICQ_RING_READY : ATOMICQ_RING_LOST;
	status->heap_size = aperture ? aperture->layout.heap_size : 0;
	status->caps = aperture ? aperture->layout.caps : 0;
	if (aperture)
		status->epoch++;
	else
		status->losses++;
	spin_unlock(&ring->queue_lock);

	trace_atomicq_engine(status, news);
	if (__ratelimit(&ring->log_limit))
		dev_info(ring->dev, "engine %llu %s: %s\n", status->epoch,
			 aperture ? "attached" : "lost", news);
	atomicq_ring_kick(ring);
}

static void atomicq_ring_give_up(struct atomicq_ring *ring, const char *why)
{
	struct atomicq_request *request = ring->sent;

	atomicq_aperture_renew(ring->active);
	atomicq_ring_set_engine(ring, NULL, why);
	ring->sent = NULL;
	if (request)
		request->done(request, NULL, NULL);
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

	spin_lock(&ring->queue_lock);
	ring->status.version = version;
	spin_unlock(&ring->queue_lock);
	if (found) {
		found->expected_until = 0;
		atomicq_ring_set_engine(ring, found, found->layout.caps & ATOMICQ_RING_CAP_GPU ?
						     "it has a GPU" : "it has no GPU");
	}
}

/* Returns why this answer is the engine's last, or NULL. */
static const char *atomicq_ring_judge(const struct atomicq_request *request,
				      const struct atomicq_ring_completion *answer)
{
	switch (answer->error) {
	case 0:
		if (answer->skipped && answer->first_command >= request->nr_commands)
			return "it blamed a command that does not exist";
		return NULL;
	case -ENOMEM:
	case -EINVAL:
	case -EOPNOTSUPP:
		return NULL;
	default:
		return "it reported a failure";
	}
}

/* Looks at the engine once, and at the request that it has. */
static void atomicq_ring_check(struct atomicq_ring *ring)
{
	struct atomicq_request *request = ring->sent;
	struct atomicq_ring_completion answer;
	ktime_t now = ktime_get();
	const char *fault;
	int ret;

	lockdep_assert_held(&ring->lock);

	if (!ring->active) {
		atomicq_ring_search(ring);
		return;
	}

	/* The watch comes second: an answer counts only if its engine was still there after it. */
	ret = request ? atomicq_aperture_receive(ring->active, &answer) : -EINPROGRESS;
	fault = atomicq_aperture_watch(ring->active, now);
	if (!fault && request) {
		if (!ret)
			fault = atomicq_ring_judge(request, &answer);
		else if (ret == -EPROTO)
			fault = "it answered with the wrong generation";
		else if (ktime_after(now, ring->deadline))
			fault = "it missed a deadline";
	}

	if (fault) {
		atomicq_ring_give_up(ring, fault);
	} else if (!ret) {
		ring->sent = NULL;
		request->done(request, &answer, atomicq_aperture_heap(ring->active));
	}
}

static void atomicq_ring_send(struct atomicq_ring *ring, struct atomicq_request *request)
{
	struct atomicq_aperture *aperture = ring->active;
	u64 allowance;

	lockdep_assert_held(&ring->lock);

	if (!aperture || request->epoch != ring->status.epoch) {
		request->done(request, NULL, NULL);
		return;
	}

	request->fill(request, atomicq_aperture_begin(aperture), atomicq_aperture_heap(aperture));
	atomicq_aperture_send(aperture);
	ring->sent = request;
	ring->sent_at = ktime_get();
	allowance = size_add(atomicq_param(deadline_ms) * NSEC_PER_MSEC,
			     size_mul(atomicq_param(deadline_ns_per_work), request->work));
	ring->deadline = ktime_add_safe(ring->sent_at, min_t(u64, allowance, KTIME_MAX));
}

static u64 atomicq_request_turn(const struct atomicq_request *request)
{
	return request->turn ? *request->turn : 0;
}

/* The oldest request of the client that has gone longest without a turn. */
static struct atomicq_request *atomicq_ring_pick(struct atomicq_ring *ring)
{
	struct atomicq_request *request, *best = NULL;

	spin_lock(&ring->queue_lock);
	list_for_each_entry(request, &ring->pending, node) {
		if (!best || atomicq_request_turn(request) < atomicq_request_turn(best))
			best = request;
		if (!atomicq_request_turn(best))
			break;
	}
	if (best) {
		list_del_init(&best->node);
		if (best->turn)
			*best->turn = ++ring->turns;
	}
	spin_unlock(&ring->queue_lock);
	return best;
}

/* A nap of an eighth of the wait so far makes nothing more than an eighth late. */
static s64 atomicq_ring_back_off(ktime_t since, s64 longest)
{
	s64 waited = ktime_get() - since;

	return waited < ATOMICQ_RING_SPIN_NS ? 0 : min(waited / 8, longest);
}

/* Does what there is to do. Returns how many nanoseconds may pass before the next call. */
static s64 atomicq_ring_step(struct atomicq_ring *ring)
{
	struct atomicq_aperture *aperture;
	struct atomicq_request *request;
	s64 nap = KTIME_MAX;

	atomicq_ring_check(ring);
	if (ring->sent)
		return atomicq_ring_back_off(ring->sent_at, ATOMICQ_RING_ANSWER_NS);

	request = atomicq_ring_pick(ring);
	if (request) {
		atomicq_ring_send(ring, request);
		return 0;
	}

	if (ring->active)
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
		s64 nap;

		/* Fully ordered: whatever came with a kick that this swallows is seen below. */
		atomic_xchg(&ring->kicked, 0);
		mutex_lock(&ring->lock);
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

void atomicq_ring_enqueue(struct atomicq_ring *ring, struct atomicq_request *request)
{
	spin_lock(&ring->queue_lock);
	list_add_tail(&request->node, &ring->pending);
	spin_unlock(&ring->queue_lock);
	atomicq_ring_kick(ring);
}

/* Returns true if @request was still waiting for its turn, and is the caller's again. */
bool atomicq_ring_withdraw(struct atomicq_ring *ring, struct atomicq_request *request)
{
	bool pending;

	spin_lock(&ring->queue_lock);
	pending = !list_empty(&request->node);
	list_del_init(&request->node);
	spin_unlock(&ring->queue_lock);
	return pending;
}

/*
 * If the ring is idle, sends @request from the caller's thread, spins a little for
 * the answer, and returns true. A quick answer then wakes no thread at all.
 */
bool atomicq_ring_try_send(struct atomicq_ring *ring, struct atomicq_request *request)
{
	bool unanswered;

	if (!mutex_trylock(&ring->lock))
		return false;
	if (ring->sent || !list_empty_careful(&ring->pending)) {
		mutex_unlock(&ring->lock);
		return false;
	}

	atomicq_ring_send(ring, request);
	while (ring->sent && ktime_get() - ring->sent_at < ATOMICQ_RING_SPIN_NS) {
		cpu_relax();
		atomicq_ring_check(ring);
	}
	unanswered = ring->sent;
	mutex_unlock(&ring->lock);
	if (unanswered)
		atomicq_ring_kick(ring);
	return true;
}

/* Brings the status up to date, unless someone is at the ring and doing so already. */
void atomicq_ring_refresh(struct atomicq_ring *ring)
{
	if (!mutex_trylock(&ring->lock))
		return;
	if (!ring->sent)
		atomicq_ring_check(ring);
	mutex_unlock(&ring->lock);
}

static bool atomicq_ring_is_taken(struct atomicq_ring *ring)
{
	struct atomicq_aperture *aperture;

	atomicq_ring_check(ring);
	list_for_each_entry(aperture, &ring->apertures, node)
		if (aperture == ring->active || ktime_before(ktime_get(), aperture->expected_until))
			return true;
	return false;
}

/*
 * An @exclusive aperture comes with an engine, which has no use for it while
 * another is alive: -EBUSY. Any other is watched until an engine turns up.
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
	if (aperture == ring->active)
		atomicq_ring_give_up(ring, "its aperture was taken away");
	atomicq_aperture_leave(aperture);
	list_del(&aperture->node);
	mutex_unlock(&ring->lock);
	atomicq_ring_kick(ring);
}

int atomicq_ring_init(struct atomicq_ring *ring, struct device *dev)
{
	ring->dev = dev;
	init_waitqueue_head(&ring->wake);
	ida_init(&ring->buffer_ids);
	mutex_init(&ring->lock);
	INIT_LIST_HEAD(&ring->apertures);
	ratelimit_default_init(&ring->log_limit);
	/* Or the count of dropped messages would be logged as a warning. */
	ratelimit_set_flags(&ring->log_limit, RATELIMIT_MSG_ON_RELEASE);
	spin_lock_init(&ring->queue_lock);
	INIT_LIST_HEAD(&ring->pending);

	ring->thread = kthread_run(atomicq_ring_thread, ring, "atomicq-ring");
	return PTR_ERR_OR_ZERO(ring->thread);
}

/* The apertures and the clients are gone, but requests to free their buffers may be left. */
void atomicq_ring_fini(struct atomicq_ring *ring)
{
	struct atomicq_request *request;

	kthread_stop(ring->thread);
	mutex_lock(&ring->lock);
	while ((request = atomicq_ring_pick(ring)))
		request->done(request, NULL, NULL);
	mutex_unlock(&ring->lock);
	ida_destroy(&ring->buffer_ids);
	mutex_destroy(&ring->lock);
}
