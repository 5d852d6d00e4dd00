// SPDX-License-Identifier: MIT
/* Runs a job to its end: through the resident kernel if it is small, else as launches. */
#include "message.cuh"
#include "state.cuh"
#include "wait.cuh"

/* Scratch larger than this part of the GPU's memory is not kept for the next job. */
static constexpr size_t KEPT_FRACTION = 8;
static constexpr size_t BLOCK_UNIT = 256 << 10;

static void release(struct aq_cuda *cuda, struct aq_block *block, bool device)
{
	aq_memory_put(block->memory, device);
	cuda->scratch_held -= block->size;
	*block = {};
}

static int ensure(struct aq_cuda *cuda, struct aq_block *block, size_t size, bool device,
		  struct aq_error *error)
{
	int err;

	if (size <= block->size)
		return 0;
	release(cuda, block, device);
	size = aq_round_up(size, BLOCK_UNIT);
	err = aq_memory_get(size, device, &block->memory, error);
	if (err)
		return err;
	block->size = size;
	cuda->scratch_held += size;
	return 0;
}

static int run_bulk(struct aq_cuda *cuda, const struct aq_job *job, struct aq_results *results,
		    struct aq_error *error)
{
	int err = ensure(cuda, &cuda->scratch, cuda->bulk.plan(job), true, error);

	if (!err)
		err = ensure(cuda, &cuda->parcel, aq_parcel_size(job->summary.nr_atomics), false,
			     error);
	if (err)
		return err;

	const struct aq_venue venue = { cuda->stream, false, cuda->scratch.memory, cuda->ledger,
					(struct aq_parcel *)cuda->parcel.memory };
	const cudaError_t launched = cuda->bulk.launch(job, &venue);

	/* The job was cut short before its tally was published, and so cleared. */
	if (launched)
		cudaMemsetAsync(&cuda->ledger->tally, 0, sizeof(cuda->ledger->tally), cuda->stream);

	const cudaError_t ran = aq_wait_stream(cuda->stream);

	err = aq_cuda_check(error, launched ? launched : ran, "running a job");
	if (!err)
		aq_parcel_read(venue.parcel, results);
	if (cuda->scratch.size > cuda->total_memory / KEPT_FRACTION)
		release(cuda, &cuda->scratch, true);
	return err;
}

static int run_resident(struct aq_cuda *cuda, struct aq_results *results, struct aq_error *error)
{
	const int err = aq_courier_exchange(&cuda->courier, &cuda->message, error);

	if (err)
		return err;
	aq_message_unpack(&cuda->message, &cuda->message_extents, results);
	results->strategies = 1ULL << AQ_JOB_RESIDENT;
	return 0;
}

int aq_cuda_run(struct aq_executor *executor, const struct aq_job *job, struct aq_results *results,
		struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);

	if (cuda->turn_taker) {
		const int err = aq_cuda_drain(executor, error);

		if (err)
			return err;
		cuda->turn_taker = nullptr;
	}
	if (aq_message_pack(&cuda->message, &cuda->message_extents, job))
		return run_resident(cuda, results, error);

	aq_courier_dismiss(&cuda->courier);
	return aq_in_context(cuda->context, error,
			     [&] { return run_bulk(cuda, job, results, error); });
}
