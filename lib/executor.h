/* SPDX-License-Identifier: MIT */
/*
 * An executor runs checked jobs in this process. There are two: lib/cpu/, and
 * lib/cuda/ in the plug-in. The in-process backends and the ring's engine side
 * are both built on them.
 *
 * A call that fails returns a negative errno, and says why in @error.
 */
#ifndef AQ_EXECUTOR_H
#define AQ_EXECUTOR_H

#include <atomicq.h>

#include "core/job.h"

AQ_BEGIN_C

#define AQ_ERROR_SIZE 320

struct aq_error {
	char text[AQ_ERROR_SIZE];
};

struct aq_results {
	struct aq_outcome outcome;
	struct atomicq_pkt_value *olds; /* the caller's, with room for every single atomic */
	u64 strategies; /* bit n: the job used the executor's strategies[n] */
};

/* Each executor embeds this in its own state. */
struct aq_executor {
	const struct aq_executor_ops *ops;
	char name[128]; /* the hardware, for people */
};

struct aq_stream; /* a caller's CUDA stream, and the scratch of the jobs on it */
struct aq_ticket; /* one job on such a stream */

/**
 * struct aq_executor_ops - what an executor does
 *
 * Any call may come from any thread, and leaves that thread's CUDA context and
 * floating-point environment as it found them. The library never overlaps two
 * calls of @run, @stream_reserve and @stream_submit on one executor; the rest
 * may come at any time.
 *
 * Jobs take turns in the order of those calls, whatever streams they are on,
 * except that a captured job takes its turn when the caller replays it.
 */
struct aq_executor_ops {
	const char *version; /* AQ_VERSION. Stays first: a plug-in must match its library */
	enum atomicq_engine engine;
	const char *const *strategies; /* ends with NULL */

	int (*open)(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		    struct aq_error *error);
	void (*close)(struct aq_executor *executor);

	/*
	 * Zeroed, aligned to 16 bytes and never NULL, even if @size is 0. @device
	 * asks for the executor's own memory, else the host can reach it too.
	 */
	int (*alloc)(struct aq_executor *executor, u64 size, bool device, void **memory,
		     struct aq_error *error);
	void (*free)(struct aq_executor *executor, void *memory, u64 size, bool device);

	/* A GPU's: says what the caller's own memory is, or refuses it if ops cannot work there. */
	int (*inspect)(struct aq_executor *executor, void *memory, u64 size, enum aq_memory *kind,
		       struct aq_error *error);

	/* Optional: makes an aperture AQ_MEM_HOST, at the same address. */
	int (*pin)(struct aq_executor *executor, void *memory, u64 size, struct aq_error *error);
	void (*unpin)(struct aq_executor *executor, void *memory);

	/*
	 * Runs @job to its end, supplying its local slots. Skipped indices are
	 * no failure. After -ENOMEM nothing has changed; after -EIO, anything may.
	 */
	int (*run)(struct aq_executor *executor, const struct aq_job *job,
		   struct aq_results *results, struct aq_error *error);

	/* Optional: the bytes of scratch that it holds just now. */
	u64 (*scratch_size)(struct aq_executor *executor);

	/* The rest is for an executor with streams. Waits for their uncaptured jobs. */
	int (*drain)(struct aq_executor *executor, struct aq_error *error);

	int (*stream_open)(struct aq_executor *executor, void *cuda_stream,
			   struct aq_stream **stream, struct aq_error *error);
	/* Waits for its uncaptured jobs. Its tickets have been freed. */
	void (*stream_close)(struct aq_stream *stream);
	/* After this, submitting @job or a smaller one allocates no CUDA memory. */
	int (*stream_reserve)(struct aq_stream *stream, const struct aq_job *job,
			      struct aq_error *error);
	/* Never synchronizes. @ticket is NULL if nobody wants the results. */
	int (*stream_submit)(struct aq_stream *stream, const struct aq_job *job,
			     struct aq_ticket **ticket, struct aq_error *error);

	/*
	 * Returns -ETIMEDOUT after @timeout_ns, unless that is negative. For a
	 * captured job, never waits: it gives the results of the last finished
	 * replay, or -EAGAIN if there has been none.
	 */
	int (*ticket_wait)(struct aq_ticket *ticket, s64 timeout_ns, struct aq_results *results,
			   struct aq_error *error);
	/* The job, or a graph that captured it, may still run afterwards. */
	void (*ticket_free)(struct aq_ticket *ticket);
};

extern const struct aq_executor_ops aq_cpu_executor;
extern const struct aq_executor_ops aq_cuda_executor; /* the plug-in's one symbol */

AQ_END_C

#endif /* AQ_EXECUTOR_H */
