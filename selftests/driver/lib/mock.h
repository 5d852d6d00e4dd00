/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An engine that a test can script, written from <atomicq/ring.h> alone. A thread
 * keeps its heartbeat and accepts generations. Unless told to serve by itself, it
 * leaves each request to the test, which can sit on it, answer it or lie about it.
 * It computes single u32 adds and muls, and passes over every other command.
 */
#ifndef SELFTESTS_DRIVER_MOCK_H
#define SELFTESTS_DRIVER_MOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include <atomicq/ring.h>

#include "job.h"

#define MOCK_ENTRIES 8
#define MOCK_SIZE (256 * KIB)

struct mock {
	int fd;
	int doorbell; /* an eventfd, after mock_add_doorbell() */
	struct atomicq_ring_header *header; /* the start of the aperture */
	struct atomicq_ring_request *requests;
	struct atomicq_ring_completion *completions;
	char *heap;
	struct drm_atomicq_aperture_lend lend;
	struct drm_atomicq_refusal refusal;

	atomic_bool frozen; /* no heartbeat, and no generation accepted */
	atomic_bool serving; /* the thread answers requests */
	atomic_bool stopping;
	atomic_uint laps; /* of the thread's loop */
	pthread_t thread;

	pthread_mutex_t lock; /* guards the rest */
	uint64_t generation;
	uint64_t accepted;
	uint64_t sequence; /* of the next request */
};

/* Lays an aperture out and fills in @mock->lend, for a test to spoil. */
void mock_init(struct mock *mock);
/* Before it is lent. It still polls, and rings only if the test does. */
void mock_add_doorbell(struct mock *mock);
int try_mock_notify(const struct mock *mock);
int try_mock_lend(struct mock *mock);
/* Starts the thread of a mock that is lent, and waits until the module has attached it. */
void mock_attach(struct mock *mock);
/* All three. */
void mock_start(struct mock *mock);
void mock_start_with_doorbell(struct mock *mock);
/* Once this returns, the thread takes no more requests. */
void mock_stop_serving(struct mock *mock);
/* Once this returns, the thread does nothing until @mock->frozen is cleared. */
void mock_freeze(struct mock *mock);
void mock_end_thread(struct mock *mock);
/* Closes its file too, as the death of an engine would. The aperture stays mapped. */
void mock_stop(struct mock *mock);
/* Picks a new generation, as an engine that restarts on the same aperture would. */
void mock_restart(struct mock *mock);

bool mock_try_take(struct mock *mock, struct atomicq_ring_request *request);
void mock_take(struct mock *mock, struct atomicq_ring_request *request);
/* Does a request's work in the heap, without saying so. */
void mock_execute(struct mock *mock, const struct atomicq_ring_request *request);
/* Publishes @completion in the entry that belongs to @request. */
void mock_complete(struct mock *mock, const struct atomicq_ring_request *request,
		   const struct atomicq_ring_completion *completion);
/* Executes and completes. */
void mock_answer(struct mock *mock, const struct atomicq_ring_request *request);
void mock_refuse(struct mock *mock, const struct atomicq_ring_request *request, int error);

/* A job of its own client that stays unfinished until the gate is opened. */
struct gate {
	struct mock mock;
	struct client client;
	struct buffer buffer;
	struct job job;
	struct atomicq_ring_request request;
};

void gate_close(struct gate *gate);
/* Makes @job wait for the gate. */
void gate_hold(struct gate *gate, struct job *job);
/* From here on the mock serves by itself. */
void gate_open(struct gate *gate);

#endif /* SELFTESTS_DRIVER_MOCK_H */
