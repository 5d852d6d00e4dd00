// SPDX-License-Identifier: MIT
#include "pool.cuh"

static constexpr size_t SMALLEST_BLOCK = 512;
static constexpr size_t SLAB_SIZE = 64 << 10;

static bool in_use(const struct aq_stream_job *job)
{
	if (job->will_arrive)
		return !aq_result_block_arrived(job->block);
	/* Any other error is the context's, and the launch will report it. */
	return job->ended && cudaEventQuery(job->ended) == cudaErrorNotReady;
}

struct aq_stream_job *aq_job_pool::take_idle(size_t size)
{
	const std::lock_guard<std::mutex> guard(lock);

	for (auto sized = idle.lower_bound(size); sized != idle.end(); ++sized) {
		std::list<aq_stream_job> &jobs = sized->second;

		if (jobs.empty())
			continue;

		struct aq_stream_job *job = &jobs.front();

		if (in_use(job))
			continue;
		job->will_arrive = false;
		taken.splice(taken.end(), jobs, job->self);
		return job;
	}
	return nullptr;
}

int aq_job_pool::grow(size_t size, struct aq_error *error)
{
	const size_t slab_size = std::max(size, SLAB_SIZE);
	const int err = slabs.add(slab_size, error);

	if (err)
		return err;

	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &jobs = idle[size];

	for (size_t at = 0; at < slab_size; at += size) {
		auto *block = (struct aq_result_block *)((u8 *)slabs.all.back().memory + at);

		jobs.push_front({ this, {}, block, size });
		jobs.front().self = jobs.begin();
	}
	return 0;
}

int aq_job_pool::take(u32 nr_atomics, struct aq_stream_job **job, struct aq_error *error)
{
	size_t size = SMALLEST_BLOCK;
	int err;

	while (size < aq_result_block_size(nr_atomics))
		size *= 2;
	while (!(*job = take_idle(size))) {
		err = grow(size, error);
		if (err)
			return err;
	}
	if ((*job)->ended)
		return 0;

	err = aq_cuda_check(error, cudaEventCreateWithFlags(&(*job)->ended, cudaEventDisableTiming),
			    "making an event");
	if (err)
		put_unused(*job);
	return err;
}

void aq_job_pool::put(struct aq_stream_job *job)
{
	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &jobs = idle.at(job->size);
	const bool done = job->will_arrive && aq_result_block_arrived(job->block);

	if (!job->captured)
		jobs.splice(done ? jobs.begin() : jobs.end(), taken, job->self);
}

void aq_job_pool::put_unused(struct aq_stream_job *job)
{
	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &jobs = idle.at(job->size);

	jobs.splice(jobs.begin(), taken, job->self);
}

void aq_job_pool::destroy()
{
	for (auto &sized : idle)
		taken.splice(taken.end(), sized.second);
	for (const struct aq_stream_job &job : taken)
		if (job.ended)
			cudaEventDestroy(job.ended);
	slabs.free_all();
}
