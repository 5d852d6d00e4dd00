// SPDX-License-Identifier: MIT
/*
 * Plans a job, launches its steps, and reads its results. The scratch holds the staged
 * extents, and then what one step needs.
 */
#include <stdlib.h>
#include <unistd.h>

#include "lib/opencl/opencl.h"

#define POLL_US 100

static size_t bad_offset(const struct aq_stream_job *job, size_t step)
{
	return job->nr_singles * sizeof(struct aq_cl_single) + step * sizeof(struct aq_cl_bad);
}

/* Never 0, which no cl_mem may be. */
static size_t record_size(const struct aq_stream_job *job)
{
	return bad_offset(job, job->nr_steps + 1);
}

static void write_record(const struct aq_plan *plan, const struct aq_stream_job *job, u8 *record)
{
	struct aq_cl_bad *bad = (struct aq_cl_bad *)(record + bad_offset(job, 0));
	struct aq_cl_single *single = (struct aq_cl_single *)record;

	for (const struct aq_step *step = plan->steps; step < plan->steps + plan->nr_steps;
	     step++) {
		const struct atomicq_pkt_header *packet = step->atomics.first;

		*bad++ = (struct aq_cl_bad){ 0, UINT32_MAX, step->command, step->drop };
		for (u32 n = 0; step->kind == ATOMICQ_PKT_ATOMIC && n < step->atomics.count; n++) {
			struct aq_command command;

			aq_extents_decode(&plan->extents, &command, packet);
			*single++ = (struct aq_cl_single){
				command.atomic.address,
				command.op.op,
				command.op.type,
				{ command.atomic.operand[0], command.atomic.operand[1] },
			};
			packet = aq_packet_next(packet);
		}
	}
}

static void read_record(const struct aq_stream_job *job, const u8 *record,
			struct aq_results *results)
{
	const struct aq_cl_bad *bad = (const struct aq_cl_bad *)(record + bad_offset(job, 0));
	const struct aq_cl_single *singles = (const struct aq_cl_single *)record;
	struct aq_outcome outcome = {};

	for (size_t n = 0; n < job->nr_singles; n++) {
		results->olds[n] = singles[n].operand[0];
		outcome.dropped += !singles[n].address;
	}
	for (size_t n = 0; n < job->nr_steps; n++, bad++) {
		if (bad->count && !bad->drop && !outcome.skipped) {
			outcome.first_command = bad->command;
			outcome.first_position = bad->first;
		}
		*(bad->drop ? &outcome.dropped : &outcome.skipped) += bad->count;
	}
	results->outcome = outcome;
	results->strategies = job->strategies;
}

/* Each launch takes as many as have their cl_mems among its arguments. */
static void launch_singles(struct aq_cl_launch *launch, const struct aq_cl_single *singles,
			   u32 first, u32 end)
{
	while (first < end) {
		cl_mem mems[AQ_CL_MEMS + 1] = { [AQ_CL_MEMS] = launch->record };
		struct aq_cl_singles args = { first };

		for (args.end = first; args.end < end; args.end++) {
			u64 address = singles[args.end].address;
			u32 number = address >> AQ_CL_OFFSET_BITS, n = 0;

			while (n < AQ_CL_MEMS && args.mem[n] && args.mem[n] != number)
				n++;
			if (n == AQ_CL_MEMS)
				break;
			args.mem[n] = number;
			mems[n] = mems[n] ?: aq_cl_mem(launch->cl, address);
		}
		aq_cl_call(launch, &(struct aq_cl_call){ AQ_CL_SINGLES, NULL, 1, &args,
							 sizeof(args), mems, AQ_COUNT(mems) });
		first = args.end;
	}
}

static void launch_steps(struct aq_cl_launch *launch, const struct aq_plan *plan,
			 struct aq_stream_job *job, const void *record)
{
	u32 singles = 0;

	job->strategies = plan->staged_size ? 1ULL << AQ_STRATEGY_STAGED : 0;
	aq_cl_stage_in(launch, &plan->extents);
	for (size_t n = 0; n < plan->nr_steps; n++) {
		const struct aq_step *step = &plan->steps[n];

		switch (step->kind) {
		case ATOMICQ_PKT_ATOMIC:
		case ATOMICQ_PKT_IMAGE_ATOMIC:
			launch_singles(launch, record, singles, singles + step->atomics.count);
			singles += step->atomics.count;
			break;
		case ATOMICQ_PKT_SCATTER:
			job->strategies |= 1ULL << step->scatter->strategy;
			aq_cl_scatter(launch, step->scatter, plan->staged_size, bad_offset(job, n));
			break;
		case ATOMICQ_PKT_COPY:
			aq_cl_copy(launch, &step->copy);
			break;
		case ATOMICQ_PKT_FILL:
			aq_cl_fill(launch, &step->fill);
			break;
		}
	}
	aq_cl_stage_out(launch, &plan->extents);
}

/* One that has ended is forgotten, since its failure would spread to all that wait for it. */
cl_event aq_cl_unfinished(struct aq_cl *cl)
{
	cl_event last;

	pthread_mutex_lock(&cl->lock);
	if (cl->last && AQ_CL_INFO(clGetEventInfo, cl->last, CL_EVENT_COMMAND_EXECUTION_STATUS,
				   cl_int) <= CL_COMPLETE) {
		clReleaseEvent(cl->last);
		cl->last = NULL;
	}
	last = cl->last;
	if (last)
		clRetainEvent(last);
	pthread_mutex_unlock(&cl->lock);
	return last;
}

static int launch_plan(struct aq_cl *cl, cl_command_queue queue, struct aq_plan *plan,
		       struct aq_stream_job *job, struct aq_error *error)
{
	struct aq_cl_launch launch = { cl, queue, .error = error };
	cl_int status = CL_OUT_OF_HOST_MEMORY;
	cl_event last;
	void *record;

	*job = (struct aq_stream_job){ cl, .nr_singles = plan->job->summary.nr_atomics,
				       .nr_steps = plan->nr_steps };
	aq_plan_place(plan, cl->scratch);
	record = calloc(1, record_size(job));
	if (record) {
		write_record(plan, job, record);
		job->record = clCreateBuffer(cl->context, CL_MEM_COPY_HOST_PTR, record_size(job),
					     record, &status);
	}
	if (status) {
		free(record);
		return aq_cl_check(error, status, "preparing a job");
	}

	launch.record = job->record;
	last = aq_cl_unfinished(cl);
	if (last) {
		aq_cl_note(&launch, clEnqueueBarrierWithWaitList(queue, 1, &last, NULL),
			   "ordering a job");
		clReleaseEvent(last);
	}
	launch_steps(&launch, plan, job, record);
	free(record);
	status = clEnqueueMarkerWithWaitList(queue, 0, NULL, &job->ended);
	aq_cl_note(&launch, status ?: clFlush(queue), "launching a job");
	if (!launch.ret)
		return 0;

	/* What was launched still uses the scratch, and may have changed anything. */
	clFinish(queue);
	aq_cl_job_release(job);
	return -EIO;
}

/* To kernels here, no host memory is better than pageable. */
static struct aq_slot *unpin_slots(struct aq_job *job)
{
	struct aq_slot *slots = calloc(job->nr_slots ?: 1, sizeof(*slots));

	for (u32 n = 0; slots && n < job->nr_slots; n++) {
		slots[n] = job->slots[n];
		if (slots[n].memory == AQ_MEM_HOST)
			slots[n].memory = AQ_MEM_PAGEABLE;
	}
	if (job->summary.memories & AQ_MEM_HOST)
		job->summary.memories |= AQ_MEM_PAGEABLE;
	return job->slots = slots;
}

int aq_cl_launch_job(struct aq_cl *cl, cl_command_queue queue, const struct aq_job *job,
		     struct aq_stream_job *submitted, struct aq_error *error)
{
	struct aq_job unpinned = *job;
	struct aq_plan plan = {};
	AQ_CL_DEFAULT_FENV;
	int ret = 0;

	if (!unpin_slots(&unpinned) || aq_plan_job(&plan, &cl->gpu, &unpinned)) {
		ret = -ENOMEM;
		aq_error_set(error, ret, "out of memory");
	} else if (plan.staged_size || plan.command_size) {
		ret = aq_cl_set_scratch(cl, plan.staged_size + plan.command_size, error);
	}
	if (!ret && submitted)
		ret = launch_plan(cl, queue, &plan, submitted, error);
	aq_plan_free(&plan);
	free(unpinned.slots);
	return ret;
}

static bool ends_within(cl_event event, s64 timeout_ns)
{
	s64 deadline = aq_deadline(timeout_ns);

	while (AQ_CL_INFO(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, cl_int) >
	       CL_COMPLETE) {
		if (aq_now() >= deadline)
			return false;
		usleep(POLL_US);
	}
	return true;
}

int aq_cl_job_wait(struct aq_stream_job *job, s64 timeout_ns, struct aq_results *results,
		   struct aq_error *error)
{
	cl_int status;
	void *record;

	if (timeout_ns >= 0 && !ends_within(job->ended, timeout_ns))
		return aq_error_set(error, -ETIMEDOUT, "the job has not ended yet");
	status = clWaitForEvents(1, &job->ended);
	record = malloc(record_size(job));
	if (!record)
		status = CL_OUT_OF_HOST_MEMORY;
	status = status ?:
			  clEnqueueReadBuffer(job->cl->side, job->record, CL_TRUE, 0,
					      record_size(job), record, 0, NULL, NULL);
	if (!status)
		read_record(job, record, results);
	free(record);
	return aq_cl_check(error, status, "running a job") ? -EIO : 0;
}

void aq_cl_job_release(struct aq_stream_job *job)
{
	if (job->ended)
		clReleaseEvent(job->ended);
	clReleaseMemObject(job->record);
}

int aq_cl_run(struct aq_executor *executor, const struct aq_job *job, struct aq_results *results,
	      struct aq_error *error)
{
	struct aq_cl *cl = to_cl(executor);
	struct aq_stream_job submitted;
	int ret = aq_cl_launch_job(cl, cl->queue, job, &submitted, error);

	if (ret)
		return ret;
	ret = aq_cl_job_wait(&submitted, ATOMICQ_FOREVER, results, error);
	aq_cl_job_release(&submitted);
	if (cl->scratch_size >
	    AQ_CL_DEVICE(cl->device, GLOBAL_MEM_SIZE, cl_ulong) / cl->gpu.tuning->kept_fraction)
		aq_cl_set_scratch(cl, 0, NULL);
	return ret;
}
