/* SPDX-License-Identifier: MIT */
/*
 * The cpu and cuda backends. A device runs its jobs one at a time in the order
 * submitted, which keeps every promise about queues and shared buffers at once.
 */
#ifndef AQ_INPROC_H
#define AQ_INPROC_H

#include "core/route.h"
#include "lib/backend.h"

#define INPROC_MAX_JOBS 4096

struct inproc_job {
	struct atomicq_job base;
	struct aq_program *program; /* until it has run */
	enum atomicq_engine demand;
	struct aq_route route;
	struct aq_ticket *ticket; /* on a stream */
	int *fences;
	size_t nr_fences;

	/* Written by whoever runs it, and read once it is done. */
	struct aq_ending ending;
	struct aq_error cause;

	/* Under the device's lock. */
	STAILQ_ENTRY(inproc_job) link;
	u64 turn;
	bool done;
	int event_fd; /* or -1 */

	struct atomicq_pkt_value olds[];
};

struct inproc_queue {
	struct atomicq_queue base;
	struct aq_stream *stream; /* or NULL */
	unsigned int unfinished; /* under the device's lock */
};

struct inproc_device {
	struct atomicq_device base;
	struct aq_executor *cpu;
	struct aq_executor *gpu; /* NULL on the cpu backend */
	atomic_uint nr_streams;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t turn_ended;
	pthread_cond_t worker_wanted;
	STAILQ_HEAD(, inproc_job) waiting;
	unsigned int unfinished;
	u64 next_turn; /* the number that the next to arrive draws */
	u64 turn; /* whose number this is has the executors */
	bool has_worker, closing;
	pthread_t worker;
	u64 jobs_by_engine[ATOMICQ_ENGINE_CUDA + 1];
	u64 jobs_by_reason[ATOMICQ_REASON_CPU_BUFFER + 1];
};

static inline struct inproc_device *to_inproc_device(struct atomicq_device *device)
{
	return container_of(device, struct inproc_device, base);
}

static inline struct inproc_queue *to_inproc_queue(struct atomicq_queue *queue)
{
	return container_of(queue, struct inproc_queue, base);
}

static inline struct inproc_job *to_inproc_job(struct atomicq_job *job)
{
	return container_of(job, struct inproc_job, base);
}

/* job.c */
int aq_inproc_route(const struct inproc_device *device, const struct aq_program *program,
		    enum atomicq_engine demand, bool fits, struct aq_route *route);
int aq_inproc_job_create(struct atomicq_queue *queue, struct aq_program *program,
			 const struct atomicq_submit *submit, struct inproc_job **job);
void aq_inproc_job_run(struct inproc_job *job);
void aq_inproc_job_free(struct atomicq_job *job);
void aq_inproc_ending(struct aq_ending *ending, const struct aq_executor *executor,
		      const struct aq_results *results);
int aq_inproc_event_create(void);
void aq_inproc_event_signal(int fd);

/* turn.c */
int aq_inproc_submit(struct atomicq_queue *queue, struct aq_program *program,
		     const struct atomicq_submit *submit, struct atomicq_job **job);
int aq_inproc_job_wait(struct atomicq_job *job, s64 timeout_ns, struct aq_ending *ending);
int aq_inproc_job_export(struct atomicq_job *job, enum atomicq_fence kind);
void aq_inproc_queue_finish(struct atomicq_queue *queue);
void aq_inproc_stop_worker(struct inproc_device *device);
/* For work that is no job of the worker's. @route is that of the job done in the turn, or NULL. */
void aq_inproc_take_turn(struct inproc_device *device);
void aq_inproc_end_turn(struct inproc_device *device, const struct aq_route *route);

/* stream.c */
int aq_stream_reserve(struct atomicq_queue *queue, const struct aq_program *program);
int aq_stream_submit(struct atomicq_queue *queue, struct aq_program *program,
		     const struct atomicq_submit *submit, struct atomicq_job **job);
int aq_stream_job_wait(struct inproc_job *job, s64 timeout_ns, struct aq_ending *ending);
int aq_stream_job_export(struct inproc_job *job);

#endif /* AQ_INPROC_H */
