/* SPDX-License-Identifier: MIT */
/* The opencl executor's state, and its parts. Each calls only those that come before it here. */
#ifndef AQ_OPENCL_OPENCL_H
#define AQ_OPENCL_OPENCL_H

#include <sys/queue.h>

#include "lib/base/util.h"
#include "lib/gpu/plan.h"
#include "lib/opencl/kernels/args.h"
#include "lib/opencl/runtime.h"

struct aq_cl {
	struct aq_executor executor;
	struct aq_gpu gpu;
	cl_device_id device;
	cl_context context;
	cl_command_queue queue; /* for the jobs that are on no stream */
	cl_command_queue side; /* for what must not wait for jobs */
	bool atomics64;
	bool native; /* see struct aq_cl_batch */

	/* Used only by run, stream_reserve and stream_submit, which never overlap. */
	SLIST_HEAD(, aq_cl_built) built;
	u64 scratch; /* its address. Jobs run one after another, so all streams share it */
	_Atomic u64 scratch_size;

	pthread_mutex_t lock;
	struct aq_cl_mem *mems;
	u32 nr_mems;
	u32 first_free; /* no entry of @mems before it is free */
	cl_event last; /* the end of the latest job on a stream, or NULL */
};

#define to_cl(base) container_of(base, struct aq_cl, executor)

/* memory.c: the cl_mems behind addresses. */

int aq_cl_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		struct aq_error *error);
void aq_cl_free(struct aq_executor *executor, u64 address, u64 size, bool device);
int aq_cl_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
	       struct aq_error *error);
int aq_cl_adopt(struct aq_executor *executor, void *handle, struct aq_slot *slot,
		struct aq_error *error);
/* NULL for the address of host or local memory, and for 0. */
cl_mem aq_cl_mem(struct aq_cl *cl, u64 address);
/* Of the fill's address, only the offset counts. */
cl_int aq_cl_fill_mem(cl_command_queue queue, cl_mem memory, const struct aq_fill *fill);
/* Makes the scratch at least @size bytes, or with 0 gives it back. Its contents are lost. */
int aq_cl_set_scratch(struct aq_cl *cl, u64 size, struct aq_error *error);

/* programs.c: the kernels, compiled when they are first asked for. */

/* clang-format off */
/* X(the enum's suffix, the file in kernels/, the kernel's name there) */
#define AQ_CL_KERNELS(X)					\
	X(SINGLES,	plain,		apply_singles)		\
	X(ELEMENTWISE,	plain,		elementwise)		\
	X(COMBINE,	combine,	combine)		\
	X(COUNT,	sort,		count_digits)		\
	X(MOVE,		sort,		move_pairs)		\
	X(PAIRS,	fold,		make_pairs)		\
	X(FOLD,		fold,		fold_runs)		\
	X(FOLD_LONG,	fold,		fold_long_runs)		\
	X(ACCUMULATE,	exact,		accumulate)		\
	X(ROUND,	exact,		round_accumulators)	\
	X(SUM,		exact,		sum_runs)		\
	X(SUM_LONG,	exact,		sum_long_runs)

#define AQ_CL_KERNEL_ID(id, file, name) AQ_CL_##id,
enum aq_cl_kernel { AQ_CL_KERNELS(AQ_CL_KERNEL_ID) AQ_CL_NR_KERNELS };
/* clang-format on */

/* One job's launches. After the first that fails, the rest do nothing. */
struct aq_cl_launch {
	struct aq_cl *cl;
	cl_command_queue queue;
	cl_mem record; /* the job's single atomics, and then each step's bad indices */
	struct aq_error *error;
	int ret;
};

static inline void aq_cl_note(struct aq_cl_launch *launch, cl_int status, const char *doing)
{
	launch->ret = launch->ret ?: aq_cl_check(launch->error, status, doing);
}

/**
 * struct aq_cl_call - one launch of a kernel
 * @kernel: which
 * @form: a line that defines AQ_SPECIALISE(), or NULL
 * @groups: how many
 * @args: its first argument
 * @args_size: the bytes of that
 * @mems: the others
 * @nr_mems: how many
 */
struct aq_cl_call {
	enum aq_cl_kernel kernel;
	const char *form;
	size_t groups;
	const void *args;
	size_t args_size;
	const cl_mem *mems;
	u32 nr_mems;
};

void aq_cl_call(struct aq_cl_launch *launch, const struct aq_cl_call *call);
void aq_cl_free_programs(struct aq_cl *cl);

/* scatter.c: each strategy's launches. */

bool aq_cl_scatter_lacks(const struct aq_gpu *gpu, enum aq_strategy strategy,
			 const struct aq_batch *whole);
u64 aq_cl_scatter_scratch(const struct aq_gpu *gpu, enum aq_strategy strategy,
			  const struct aq_batch *batch);
/* @work and @bad are as in struct aq_cl_batch. */
void aq_cl_scatter(struct aq_cl_launch *launch, const struct aq_scatter_plan *plan, u64 work,
		   u64 bad);

/* transfer.c: moving bytes. Host memory is done with only once the queue has finished. */

void aq_cl_copy(struct aq_cl_launch *launch, const struct aq_copy *copy);
void aq_cl_fill(struct aq_cl_launch *launch, const struct aq_fill *fill);
void aq_cl_stage_in(struct aq_cl_launch *launch, const struct aq_extents *extents);
void aq_cl_stage_out(struct aq_cl_launch *launch, const struct aq_extents *extents);

/* job.c: a job as launches on a queue. */

struct aq_stream_job {
	struct aq_cl *cl;
	cl_event ended;
	cl_mem record;
	size_t nr_singles, nr_steps;
	u64 strategies;
};

/* The end of the latest job on a stream, for the caller to release; or NULL if it is past. */
cl_event aq_cl_unfinished(struct aq_cl *cl);
/* With no @submitted, it only gets the scratch. On -ENOMEM, nothing has been launched. */
int aq_cl_launch_job(struct aq_cl *cl, cl_command_queue queue, const struct aq_job *job,
		     struct aq_stream_job *submitted, struct aq_error *error);
int aq_cl_job_wait(struct aq_stream_job *job, s64 timeout_ns, struct aq_results *results,
		   struct aq_error *error);
void aq_cl_job_release(struct aq_stream_job *job);
int aq_cl_run(struct aq_executor *executor, const struct aq_job *job, struct aq_results *results,
	      struct aq_error *error);

/* stream.c: jobs on the caller's queues. */

int aq_cl_drain(struct aq_executor *executor, struct aq_error *error);
int aq_cl_stream_open(struct aq_executor *executor, void *handle, struct aq_stream **stream,
		      struct aq_error *error);
void aq_cl_stream_close(struct aq_stream *stream);
int aq_cl_stream_reserve(struct aq_stream *stream, const struct aq_job *job,
			 struct aq_error *error);
int aq_cl_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			struct aq_stream_job **submitted, struct aq_error *error);
void aq_cl_stream_job_free(struct aq_stream_job *job);

/* selfcheck.c: fails with -EILSEQ unless every kernel gives the plain executor's bits. */

int aq_cl_self_check(struct aq_cl *cl, struct aq_error *error);

#endif /* AQ_OPENCL_OPENCL_H */
