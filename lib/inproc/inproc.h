/* SPDX-License-Identifier: MIT */
/*
 * The backends that run on an executor in this process. Each device runs its jobs
 * from one FIFO, which keeps every promise about queues and shared buffers at once.
 */
#ifndef AQ_INPROC_H
#define AQ_INPROC_H

#include "core/route.h"
#include "lib/backend.h"
#include "lib/executors.h"

#define INPROC_MAX_JOBS 4096

struct inproc_job {
	struct atomicq_job base;
	struct aq_cmdlist *cmdlist; /* until it has run */
	enum atomicq_engine demand;
	struct aq_route route;
	struct aq_stream_job *on_stream; /* or NULL */
	int *fences;
	size_t nr_fences;

	/* Written by whoever runs it, and read once it is done. */
	struct aq_job_end end;
	struct aq_error cause;

	/* Under the device's lock. */
	STAILQ_ENTRY(inproc_job) link;
	u64 place; /* in the FIFO */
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
	pthread_cond_t head_moved;
	pthread_cond_t worker_wanted;
	STAILQ_HEAD(, inproc_job) waiting; /* for the worker */
	unsigned int unfinished;
	u64 tail; /* the place in the FIFO that the next to arrive takes */
	u64 head; /* whoever has this place has the executors */
	bool has_worker, closing;
	pthread_t worker;
	u64 jobs_on_cpu, jobs_on_gpu, jobs_failed;
	u64 jobs_by_reason[AQ_NR_REASONS];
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
/* Sets the thread's error message. */
int aq_inproc_route(const struct inproc_device *device, const struct aq_cmdlist *cmdlist,
		    enum atomicq_engine demand, struct aq_route *route);
int aq_inproc_job_create(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
			 const struct atomicq_submit *submit, const struct aq_route *route,
			 struct inproc_job **job);
void aq_inproc_job_run(struct inproc_job *job);
void aq_inproc_job_free(struct atomicq_job *job);
/* For a job that @executor has run. */
struct aq_job_end aq_inproc_job_end(const struct inproc_job *job,
				    const struct aq_executor *executor,
				    const struct aq_results *results);
int aq_inproc_event_create(void);
void aq_inproc_event_signal(int fd);

/* fifo.c */
int aq_fifo_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		   const struct atomicq_submit *submit, struct atomicq_job **job);
int aq_fifo_job_wait(struct inproc_job *job, s64 timeout_ns, struct aq_job_end *end);
int aq_fifo_job_export(struct inproc_job *job);
void aq_fifo_finish(struct inproc_queue *queue);
void aq_fifo_stop_worker(struct inproc_device *device);
/* Other work takes a place with these. @route is that of the job that it launched, or NULL. */
void aq_fifo_enter(struct inproc_device *device);
void aq_fifo_leave(struct inproc_device *device, const struct aq_route *route);

/* stream.c */
int aq_stream_reserve(struct atomicq_queue *queue, const struct aq_cmdlist *cmdlist);
int aq_stream_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		     const struct atomicq_submit *submit, struct atomicq_job **job);
int aq_stream_job_wait(struct inproc_job *job, s64 timeout_ns, struct aq_job_end *end);
int aq_stream_job_export(struct inproc_job *job);

#endif /* AQ_INPROC_H */
