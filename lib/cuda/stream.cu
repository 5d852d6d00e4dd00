// SPDX-License-Identifier: MIT
/* Jobs as launches on a stream: the executor's own, or a caller's, which a graph may be capturing. */
#include <memory>

#include "executor.cuh"
#include "lib/cuda/launch/job.cuh"
#include "lib/cuda/launch/pool.cuh"
#include "lib/cuda/runtime/wait.cuh"

/* So that the executor's own scratch is not replaced for each job that is a little larger. */
static constexpr size_t SCRATCH_UNIT = 256 << 10;

struct aq_stream {
	struct aq_cuda *cuda;
	cudaStream_t handle;
	struct aq_counters *counters;
	aq_blocks scratch; /* the latest is in use */
	aq_job_pool jobs;
};

int aq_cuda_drain(struct aq_executor *executor, struct aq_error *error)
{
	const struct aq_cuda *cuda = to_cuda(executor);

	return aq_in_context(cuda->context, error, [&] {
		return aq_cuda_check(error, aq_wait_event(cuda->last_job),
				     "waiting for a stream's jobs");
	});
}

static int open_stream(struct aq_cuda *cuda, cudaStream_t handle, struct aq_stream **out,
		       struct aq_error *error)
{
	auto stream = std::make_unique<aq_stream>();
	CUcontext context;
	int err = aq_context_of_stream(handle, &context, error);

	if (err)
		return err;
	if (context != cuda->context)
		return aq_error_set(
			error, -EINVAL,
			"the stream belongs to another GPU or CUDA context than the device");
	stream->cuda = cuda;
	stream->handle = handle;
	stream->scratch = { true, &cuda->scratch_held };
	stream->jobs.owner = stream.get();
	stream->jobs.slabs = { false, &cuda->scratch_held };

	std::multiset<cudaStream_t> added = { handle };

	err = aq_memory_get_zeroed(cuda->zeroing, sizeof(*stream->counters), true,
				   (void **)&stream->counters, error);
	if (err)
		return err;

	const std::lock_guard<std::mutex> guard(cuda->handles_lock);

	cuda->handles.merge(added);
	*out = stream.release();
	return 0;
}

int aq_cuda_stream_open(struct aq_executor *executor, void *handle, struct aq_stream **stream,
			struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);

	return aq_in_context(cuda->context, error, [&] {
		return open_stream(cuda, (cudaStream_t)handle, stream, error);
	});
}

void aq_cuda_stream_close(struct aq_stream *stream)
{
	struct aq_cuda *cuda = stream->cuda;

	aq_in_context(cuda->context, nullptr, [&] {
		aq_wait_event(cuda->last_job);
		stream->scratch.free_all();
		stream->jobs.destroy();
		aq_memory_put(stream->counters, true);
		return 0;
	});

	const std::lock_guard<std::mutex> guard(cuda->handles_lock);

	cuda->handles.erase(cuda->handles.find(stream->handle));
	delete stream;
}

/* One job on its way to a stream. */
struct submission {
	struct aq_stream *stream;
	struct aq_plan plan;
	bool captured;
	struct aq_stream_job *job; /* if it needs a result block */

	~submission()
	{
		aq_plan_free(&plan);
	}

	int plan_job(const struct aq_job *planned, struct aq_error *error)
	{
		if (aq_plan_job(&plan, &stream->cuda->gpu, planned))
			return aq_error_set(error, -ENOMEM, "out of memory");
		return 0;
	}

	int find_memory(size_t scratch, bool results, struct aq_error *error)
	{
		const u32 nr_atomics = plan.job->summary.nr_atomics;
		const int err = stream->scratch.grow_to(scratch, error);

		return err || !(results || nr_atomics) ? err :
							 stream->jobs.take(nr_atomics, &job, error);
	}

	/* For a caller's stream. */
	int prepare(const struct aq_job *planned, bool results, struct aq_error *error)
	{
		if (planned->summary.memories & AQ_MEM_PAGEABLE)
			return aq_error_set(
				error, -EOPNOTSUPP,
				"a job on a stream cannot name pageable memory: pin it, or use an ordinary queue");

		int err = aq_cuda_check(error, aq_is_capturing(stream->handle, &captured),
					"preparing a job");

		err = err ? err : plan_job(planned, error);
		return err ? err : find_memory(aq_job_scratch_size(&plan), results, error);
	}

	cudaError_t launch(bool results)
	{
		struct aq_launch launch = { &stream->cuda->gpu, stream->handle, captured };

		if (stream->scratch.latest_size()) {
			launch.scratch = stream->scratch.all.back().memory;
			stream->scratch.all.back().captured |= captured;
		}
		if (job)
			job->captured = captured;
		return aq_job_launch(launch, &plan, results ? stream->counters : nullptr,
				     job ? job->block : nullptr);
	}

	/* Launches an uncaptured job behind all earlier ones, whatever streams they were on. */
	cudaError_t launch_in_order(bool results)
	{
		struct aq_cuda *cuda = stream->cuda;
		cudaError_t status = cudaSuccess, recorded;

		aq_resident_dismiss(&cuda->resident);
		/* That one handle names a different stream in each thread. */
		if (cuda->last_stream &&
		    (cuda->last_stream != stream || stream->handle == cudaStreamPerThread))
			status = cudaStreamWaitEvent(stream->handle, cuda->last_job);
		if (status)
			return status;

		/* Even a job that was cut short has launches that must be waited for. */
		status = launch(results);
		cuda->last_stream = stream;
		recorded = cudaEventRecord(cuda->last_job, stream->handle);
		if (results && !status)
			job->will_arrive = true;
		else if (job && !recorded)
			recorded = cudaEventRecord(job->ended, stream->handle);
		return status ? status : recorded;
	}
};

int aq_cuda_stream_reserve(struct aq_stream *stream, const struct aq_job *job,
			   struct aq_error *error)
{
	return aq_in_context(stream->cuda->context, error, [&] {
		struct submission submission = { stream };
		const int err = submission.prepare(job, true, error);

		if (err)
			return err;
		stream->jobs.put_unused(submission.job);
		if (!submission.captured && stream->scratch.has_outgrown()) {
			aq_wait_event(stream->cuda->last_job);
			stream->scratch.free_outgrown();
		}
		return 0;
	});
}

int aq_cuda_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			  struct aq_stream_job **submitted, struct aq_error *error)
{
	return aq_in_context(stream->cuda->context, error, [&] {
		struct submission submission = { stream };
		int err = submission.prepare(job, submitted, error);

		if (err)
			return err;
		err = aq_cuda_check(error,
				    submission.captured ? submission.launch(submitted) :
							  submission.launch_in_order(submitted),
				    "launching a job");
		if (submitted && !err)
			*submitted = submission.job;
		else if (submission.job)
			stream->jobs.put(submission.job);
		return err;
	});
}

static bool arrives_soon(const struct aq_result_block *block)
{
	for (unsigned int i = 0; i < AQ_QUICK_LOOKS; i++) {
		if (aq_result_block_arrived(block))
			return true;
	}
	return false;
}

static cudaError_t await_own_job(const struct aq_stream *stream,
				 const struct aq_result_block *block)
{
	return aq_poll([&] {
		return arrives_soon(block) ? cudaSuccess : cudaStreamQuery(stream->handle);
	});
}

/* Nothing uses this stream's scratch between jobs, so it can be freed at once. */
static int run(struct aq_stream *stream, const struct aq_job *job, struct aq_results *results,
	       struct aq_error *error)
{
	const struct aq_cuda *cuda = stream->cuda;
	struct submission submission = { stream };
	int err = submission.plan_job(job, error);

	if (err)
		return err;

	const size_t size = aq_round_up(aq_job_scratch_size(&submission.plan), SCRATCH_UNIT);

	if (size > stream->scratch.latest_size())
		stream->scratch.free_all();
	err = submission.find_memory(size, true, error);
	if (err)
		return err;

	const cudaError_t launched = submission.launch(true);
	const cudaError_t ran = launched ? aq_wait_stream(stream->handle) :
					   await_own_job(stream, submission.job->block);

	err = aq_cuda_check(error, launched ? launched : ran, "running a job");
	if (!err)
		aq_result_block_read(submission.job->block, results);
	stream->jobs.put_unused(submission.job);
	if (stream->scratch.latest_size() > cuda->total_memory / cuda->gpu.tuning->kept_fraction)
		stream->scratch.free_all();
	return err;
}

int aq_cuda_stream_run(struct aq_stream *stream, const struct aq_job *job,
		       struct aq_results *results, struct aq_error *error)
{
	/* First, since freeing scratch would wait for it. */
	aq_resident_dismiss(&stream->cuda->resident);
	return aq_in_context(stream->cuda->context, error,
			     [&] { return run(stream, job, results, error); });
}

int aq_cuda_stream_job_wait(struct aq_stream_job *job, s64 timeout_ns, struct aq_results *results,
			    struct aq_error *error)
{
	if (job->captured) {
		if (aq_result_block_read_replay(job->block, results))
			return 0;
		return aq_error_set(
			error, -EAGAIN,
			"the job was captured in a graph, and no replay has finished yet");
	}

	const struct aq_cuda *cuda = job->pool->owner->cuda;
	const bool arrived = timeout_ns ? arrives_soon(job->block) :
					  aq_result_block_arrived(job->block);

	/* The event follows this job or a later one. */
	const auto query = [&] {
		return aq_result_block_arrived(job->block) ? cudaSuccess :
							     cudaEventQuery(cuda->last_job);
	};
	const auto wait = [&] {
		const cudaError_t status = aq_poll(query, timeout_ns);

		if (status == cudaErrorNotReady)
			return aq_error_set(error, -ETIMEDOUT, "the job has not ended yet");
		return aq_cuda_check(error, status, "running a job");
	};
	const int err = arrived ? 0 : aq_in_context(cuda->context, error, wait);

	if (!err)
		aq_result_block_read(job->block, results);
	return err;
}

void aq_cuda_stream_job_free(struct aq_stream_job *job)
{
	job->pool->put(job);
}
