// SPDX-License-Identifier: MIT
/* Jobs on the caller's cl_command_queue. Each waits for the job before, on whatever queue. */
#include <stdlib.h>

#include "lib/opencl/opencl.h"

struct aq_stream {
	struct aq_cl *cl;
	cl_command_queue queue;
};

int aq_cl_drain(struct aq_executor *executor, struct aq_error *error)
{
	cl_event last = aq_cl_unfinished(to_cl(executor));
	cl_int status;

	if (!last)
		return 0;
	status = clWaitForEvents(1, &last);
	clReleaseEvent(last);
	return aq_cl_check(error, status, "waiting for a queue's jobs");
}

#define QUEUE_INFO(queue, name, type) \
	AQ_CL_INFO(clGetCommandQueueInfo, queue, CL_QUEUE_##name, type)

int aq_cl_stream_open(struct aq_executor *executor, void *handle, struct aq_stream **stream,
		      struct aq_error *error)
{
	struct aq_cl *cl = to_cl(executor);

	if (QUEUE_INFO(handle, CONTEXT, cl_context) != cl->context ||
	    QUEUE_INFO(handle, DEVICE, cl_device_id) != cl->device)
		return aq_error_set(error, -EINVAL,
				    "the cl_command_queue belongs to another context or device");
	if (QUEUE_INFO(handle, PROPERTIES, cl_command_queue_properties) &
	    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
		return aq_error_set(error, -EINVAL, "the cl_command_queue must run in order");
	*stream = malloc(sizeof(**stream));
	if (!*stream)
		return aq_error_set(error, -ENOMEM, "out of memory");
	clRetainCommandQueue(handle);
	**stream = (struct aq_stream){ cl, handle };
	return 0;
}

void aq_cl_stream_close(struct aq_stream *stream)
{
	aq_cl_drain(&stream->cl->executor, NULL);
	clReleaseCommandQueue(stream->queue);
	free(stream);
}

static int launch(struct aq_stream *stream, const struct aq_job *job,
		  struct aq_stream_job *submitted, struct aq_error *error)
{
	if (job->summary.memories & (AQ_MEM_HOST | AQ_MEM_PAGEABLE))
		return aq_error_set(
			error, -EOPNOTSUPP,
			"a job on a cl_command_queue cannot name host memory: use an ordinary queue");
	return aq_cl_launch_job(stream->cl, stream->queue, job, submitted, error);
}

int aq_cl_stream_reserve(struct aq_stream *stream, const struct aq_job *job, struct aq_error *error)
{
	return launch(stream, job, NULL, error);
}

int aq_cl_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			struct aq_stream_job **submitted, struct aq_error *error)
{
	struct aq_stream_job *fresh = calloc(1, sizeof(*fresh));
	struct aq_cl *cl = stream->cl;
	cl_event before;
	int ret;

	if (!fresh)
		return aq_error_set(error, -ENOMEM, "out of memory");
	ret = launch(stream, job, fresh, error);
	if (ret) {
		free(fresh);
		return ret;
	}

	clRetainEvent(fresh->ended);
	pthread_mutex_lock(&cl->lock);
	before = cl->last;
	cl->last = fresh->ended;
	pthread_mutex_unlock(&cl->lock);
	if (before)
		clReleaseEvent(before);
	if (submitted)
		*submitted = fresh;
	else
		aq_cl_stream_job_free(fresh);
	return 0;
}

void aq_cl_stream_job_free(struct aq_stream_job *job)
{
	aq_cl_job_release(job);
	free(job);
}
