// SPDX-License-Identifier: MIT

#include "lib/api/api.h"

/* If there is a @stream, it is one for the backend @owner. */
static int queue_create(struct atomicq_device *device, enum atomicq_backend owner,
			void *const *stream, struct atomicq_queue **queue)
{
	AQ_DEFER_CANCEL;
	int ret;

	if (!queue)
		return aq_fail_null("queue");
	*queue = NULL;
	ret = aq_device_check(device);
	if (ret)
		return ret;
	if (owner == ATOMICQ_BACKEND_CUDA && !(device->features & ATOMICQ_FEATURE_STREAMS))
		return aq_fail(-EOPNOTSUPP, "only the cuda backend has queues on CUDA streams");
	if (owner == ATOMICQ_BACKEND_OPENCL && device->desc.backend != owner)
		return aq_fail(-EOPNOTSUPP, "only the opencl backend can use a cl_command_queue");
	if (owner == ATOMICQ_BACKEND_OPENCL && !*stream)
		return aq_fail_null("cl_command_queue");
	ret = device->backend->queue_create(device, stream, queue);
	if (ret)
		return ret;
	atomic_init(&(*queue)->refs, 1);
	aq_ref_get(&device->refs);
	(*queue)->device = device;
	return 0;
}

int atomicq_queue_create(struct atomicq_device *device, struct atomicq_queue **queue)
{
	return queue_create(device, ATOMICQ_BACKEND_AUTO, NULL, queue);
}

int atomicq_queue_create_on_stream(struct atomicq_device *device, void *cuda_stream,
				   struct atomicq_queue **queue)
{
	return queue_create(device, ATOMICQ_BACKEND_CUDA, &cuda_stream, queue);
}

int atomicq_queue_create_on_opencl(struct atomicq_device *device, void *cl_command_queue,
				   struct atomicq_queue **queue)
{
	return queue_create(device, ATOMICQ_BACKEND_OPENCL, &cl_command_queue, queue);
}

void atomicq_queue_destroy(struct atomicq_queue *queue)
{
	AQ_DEFER_CANCEL;

	if (!queue || aq_device_inherited(queue->device))
		return;
	queue->device->backend->queue_finish(queue);
	aq_queue_put(queue);
}

int atomicq_queue_reserve(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf)
{
	AQ_DEFER_CANCEL;
	struct aq_cmdlist *cmdlist;
	int ret = AQ_CHECK(queue);

	ret = ret ?: aq_cmdbuf_cmdlist(cmdbuf, queue->device, &cmdlist);
	if (ret || !queue->device->backend->queue_reserve)
		return ret;
	return queue->device->backend->queue_reserve(queue, cmdlist);
}

static int check_submit(const struct atomicq_device *device, const struct atomicq_submit *submit)
{
	if (submit->flags & ~(ATOMICQ_SUBMIT_WAIT | ATOMICQ_SUBMIT_NONBLOCK))
		return aq_fail(-EINVAL, "unknown submit flags %#x", submit->flags);
	if (submit->nr_after > device->max_fences ||
	    submit->nr_fences > device->max_fences - submit->nr_after)
		return aq_fail(-E2BIG, "past the limit of %llu jobs and fences to wait for",
			       device->max_fences);
	if (submit->nr_fences && !submit->fences)
		return aq_fail_null("fences");
	for (size_t i = 0; i < submit->nr_after; i++) {
		if (!submit->after || !submit->after[i])
			return aq_fail_null("a job to wait for");
		if (submit->after[i]->queue->device != device)
			return aq_fail(-EINVAL, "a job to wait for is another device's");
	}
	return aq_device_check_engine(device->desc.backend, submit->engine) ?:
		       AQ_CHECK_RESERVED(submit);
}

static int queue_submit(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			struct atomicq_submit submit, struct atomicq_job **job)
{
	struct aq_cmdlist *cmdlist;
	int ret = AQ_CHECK(queue);

	ret = ret ?: aq_cmdbuf_cmdlist(cmdbuf, queue->device, &cmdlist);
	ret = ret ?: check_submit(queue->device, &submit);
	if (ret)
		return ret;
	if (submit.engine == ATOMICQ_ENGINE_AUTO)
		submit.engine = queue->device->desc.engine;
	return queue->device->backend->submit(queue, cmdlist, &submit, job);
}

int atomicq_queue_submit(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			 const struct atomicq_submit *submit, struct atomicq_job **job)
{
	AQ_DEFER_CANCEL;
	struct atomicq_submit how = submit ? *submit : (struct atomicq_submit){};
	struct atomicq_job *waited;
	int ret;

	if (job)
		*job = NULL;
	if (!(how.flags & ATOMICQ_SUBMIT_WAIT))
		return queue_submit(queue, cmdbuf, how, job);

	ret = queue_submit(queue, cmdbuf, how, &waited);
	if (ret)
		return ret;
	atomicq_job_wait(waited, ATOMICQ_FOREVER, NULL);
	if (job)
		*job = waited;
	else
		aq_job_put(waited);
	return 0;
}

int atomicq_queue_run(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
		      struct atomicq_status *status)
{
	AQ_DEFER_CANCEL;
	struct atomicq_submit how = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_job *job;
	int ret = queue_submit(queue, cmdbuf, how, &job);

	if (ret) {
		if (status)
			*status = (struct atomicq_status){ .error = ret };
		return ret;
	}
	ret = atomicq_job_wait(job, ATOMICQ_FOREVER, status);
	aq_job_put(job);
	return ret;
}
