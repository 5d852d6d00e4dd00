/* SPDX-License-Identifier: MIT */
/*
 * An executor runs checked jobs in this process, on one kind of processor. The
 * in-process backends and the ring's engine are both built on executors, and know
 * them only through this interface. executors.c lists those that exist.
 *
 * Memory is named by address, which is what a slot's base holds. The address of
 * host memory is its pointer. That of an executor's own memory is a number that
 * only the executor can interpret, and need not point to anything.
 *
 * A call that fails returns a negative errno, and says why in @error.
 */
#ifndef AQ_EXECUTOR_H
#define AQ_EXECUTOR_H

#include "core/job.h"
#include "lib/base/error.h"

AQ_BEGIN_C

#define AQ_SCRATCH_ALIGNMENT 256

struct aq_results {
	struct aq_outcome outcome;
	struct atomicq_pkt_value *olds; /* the caller's, with room for every single atomic */
	u64 strategies; /* bit n: the job used the executor's strategies[n] */
};

/* Each executor embeds this in its own state. */
struct aq_executor {
	const struct aq_executor_ops *ops;
	char name[128]; /* the hardware, for people */
	bool not_a_gpu; /* although its entry in executors.c says that it may be one */
};

struct aq_stream; /* a caller's stream, and the scratch of the jobs on it */
struct aq_stream_job; /* one job on such a stream */

/**
 * struct aq_raw_call - one scatter on the caller's pointers
 * @job: checked, and of that one command, under ATOMICQ_BOUNDS_ERROR. Its slots have no kind
 * @stream: the caller's
 * @scratch: aligned to AQ_SCRATCH_ALIGNMENT; or NULL, to run nothing
 * @scratch_size: the bytes there
 * @bad: where bad indices are counted, in the executor's memory; or NULL
 * @needed: set to the bytes of scratch that it needs. With fewer, it does not run
 * @outcome: set by an executor that has run the scatter to its end
 */
struct aq_raw_call {
	const struct aq_job *job;
	void *stream;
	void *scratch;
	size_t scratch_size;
	struct atomicq_bad_indices *bad;
	size_t needed;
	struct aq_outcome outcome;
};

/**
 * struct aq_executor_ops - what an executor does
 *
 * Any call may come from any thread, and leaves that thread's GPU context and
 * floating-point environment as it found them. The library never overlaps two
 * calls of @run, @stream_reserve and @stream_submit on one executor; the rest
 * may come at any time.
 *
 * Jobs run in the order of those calls, whatever streams they are on, except
 * that a captured job runs when the caller replays it.
 */
struct aq_executor_ops {
	const char *version; /* AQ_VERSION. Stays first: a plug-in must match its library */
	const char *const *strategies; /* ends with NULL */

	int (*open)(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		    struct aq_error *error);
	void (*close)(struct aq_executor *executor);
	/* Optional, and with no executor open: its runtime's handle and name for device @n. */
	int (*list)(u64 n, void **handle, char *name, size_t size, struct aq_error *error);

	/*
	 * Zeroed, aligned to 16 bytes and never at 0, even if @size is 0. @device
	 * asks for the executor's own memory, else it is host memory.
	 */
	int (*alloc)(struct aq_executor *executor, u64 size, bool device, u64 *address,
		     struct aq_error *error);
	void (*free)(struct aq_executor *executor, u64 address, u64 size, bool device);

	/*
	 * Finds the base and the kind of the caller's own @memory, or refuses it if ops
	 * cannot work there. @slot has its size, which is not 0, and read_only.
	 */
	int (*wrap)(struct aq_executor *executor, void *memory, struct aq_slot *slot,
		    struct aq_error *error);

	/* Optional: fills in @slot for its runtime's @handle to memory, and holds that until @free. */
	int (*adopt)(struct aq_executor *executor, void *handle, struct aq_slot *slot,
		     struct aq_error *error);

	/* Optional: makes an aperture AQ_MEM_HOST. */
	int (*pin)(struct aq_executor *executor, void *memory, u64 size, struct aq_error *error);
	void (*unpin)(struct aq_executor *executor, void *memory);

	/*
	 * Optional: says what @job needs that this executor lacks, or returns NULL.
	 * Such a job is never given to it, and falls back as `unsupported`.
	 */
	const char *(*lacks)(struct aq_executor *executor, const struct aq_job *job);

	/*
	 * Runs @job to its end, supplying its local slots. Skipped indices are
	 * no failure. After -ENOMEM nothing has changed; after -EIO, anything may.
	 */
	int (*run)(struct aq_executor *executor, const struct aq_job *job,
		   struct aq_results *results, struct aq_error *error);

	/* Optional, and with no executor open: atomicq_scatter_raw(). */
	int (*run_raw)(struct aq_raw_call *call, struct aq_error *error);

	/* Optional: the bytes of scratch that it holds just now. */
	u64 (*scratch_size)(struct aq_executor *executor);

	/* The rest is optional, for a caller's streams. Waits for the streams' uncaptured jobs. */
	int (*drain)(struct aq_executor *executor, struct aq_error *error);

	int (*stream_open)(struct aq_executor *executor, void *handle, struct aq_stream **stream,
			   struct aq_error *error);
	/* Waits for its uncaptured jobs, which have all been freed. */
	void (*stream_close)(struct aq_stream *stream);
	/* After this, submitting @job or a smaller one allocates none of the GPU's memory. */
	int (*stream_reserve)(struct aq_stream *stream, const struct aq_job *job,
			      struct aq_error *error);
	/* Never synchronizes. @submitted is NULL if nobody wants the results. */
	int (*stream_submit)(struct aq_stream *stream, const struct aq_job *job,
			     struct aq_stream_job **submitted, struct aq_error *error);

	/*
	 * Returns -ETIMEDOUT after @timeout_ns, unless that is negative. For a
	 * captured job, never waits: it gives the results of the last finished
	 * replay, or -EAGAIN if there has been none.
	 */
	int (*stream_job_wait)(struct aq_stream_job *job, s64 timeout_ns,
			       struct aq_results *results, struct aq_error *error);
	/* The job, or a graph that captured it, may still run afterwards. */
	void (*stream_job_free)(struct aq_stream_job *job);
};

/* NULL if @executor can run @job. */
static inline const char *aq_executor_lacks(struct aq_executor *executor, const struct aq_job *job)
{
	return executor->ops->lacks ? executor->ops->lacks(executor, job) : NULL;
}

extern const struct aq_executor_ops aq_cpu_executor;

AQ_END_C

#endif /* AQ_EXECUTOR_H */
