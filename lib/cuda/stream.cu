// SPDX-License-Identifier: MIT
/* Jobs on a caller's stream, which a graph may be capturing. */
#include "ticket.cuh"
#include "wait.cuh"

struct scratch : aq_block {
	bool captured; /* a graph may use it for as long as the stream is open */
};

struct aq_stream {
	struct aq_cuda *cuda;
	cudaStream_t handle;
	struct aq_ledger *ledger;
	/* The last is in use. Freeing synchronizes, so the outgrown wait for a reserve or the end. */
	std::list<scratch> scratches;
	aq_ticket_pool tickets;
};

int aq_cuda_drain(struct aq_executor *executor, struct aq_error *error)
{
	const struct aq_cuda *cuda = to_cuda(executor);

	return aq_in_context(cuda->context, error, [&] {
		return aq_cuda_check(error, aq_wait_event(cuda->turn),
				     "waiting for a stream's jobs");
	});
}

static int open_stream(struct aq_stream *stream, struct aq_error *error)
{
	CUcontext context;
	const CUresult result = aq_driver.cuStreamGetCtx(stream->handle, &context);

	if (result)
		return aq_driver_fail(error, -EINVAL, result, "looking up the stream");
	if (context != stream->cuda->context)
		return aq_error_set(
			error, -EINVAL,
			"the stream belongs to another GPU or CUDA context than the device");
	return aq_memory_get_zeroed(stream->cuda, sizeof(*stream->ledger), true,
				    (void **)&stream->ledger, error);
}

int aq_cuda_stream_open(struct aq_executor *executor, void *cuda_stream, struct aq_stream **out,
			struct aq_error *error)
{
	struct aq_stream *stream = new (std::nothrow) aq_stream();
	int err;

	if (!stream)
		return aq_error_set(error, -ENOMEM, "out of memory");
	stream->cuda = to_cuda(executor);
	stream->handle = (cudaStream_t)cuda_stream;
	stream->tickets.cuda = stream->cuda;

	err = aq_in_context(stream->cuda->context, error,
			    [&] { return open_stream(stream, error); });
	if (err)
		delete stream;
	else
		*out = stream;
	return err;
}

static void free_scratch(struct aq_stream *stream, const struct scratch &scratch)
{
	aq_memory_put(scratch.memory, true);
	stream->cuda->scratch_held -= scratch.size;
}

void aq_cuda_stream_close(struct aq_stream *stream)
{
	aq_in_context(stream->cuda->context, nullptr, [&] {
		aq_wait_event(stream->cuda->turn);
		for (const struct scratch &scratch : stream->scratches)
			free_scratch(stream, scratch);
		stream->tickets.destroy();
		aq_memory_put(stream->ledger, true);
		return 0;
	});
	delete stream;
}

static void free_outgrown(struct aq_stream *stream)
{
	std::list<scratch> &all = stream->scratches;

	for (auto scratch = all.begin(); all.size() > 1 && &*scratch != &all.back();) {
		if (scratch->captured) {
			++scratch;
			continue;
		}
		aq_wait_event(stream->cuda->turn);
		free_scratch(stream, *scratch);
		scratch = all.erase(scratch);
	}
}

/* It tries to double, so that all that was outgrown is less than what is in use. */
static int ensure_scratch(struct aq_stream *stream, size_t size, struct aq_error *error)
{
	const size_t have = stream->scratches.empty() ? 0 : stream->scratches.back().size;

	if (size <= have)
		return 0;

	std::list<scratch> added(1);
	struct scratch &scratch = added.front();

	scratch.size = 2 * have;
	if (scratch.size < size || aq_memory_get(scratch.size, true, &scratch.memory, nullptr)) {
		const int err = aq_memory_get(size, true, &scratch.memory, error);

		if (err)
			return err;
		scratch.size = size;
	}
	stream->cuda->scratch_held += scratch.size;
	stream->scratches.splice(stream->scratches.end(), added);
	return 0;
}

/* Plans @job, and finds it scratch. */
static int prepare(struct aq_stream *stream, const struct aq_job *job, bool *capturing,
		   struct aq_error *error)
{
	cudaStreamCaptureStatus capture;
	cudaError_t status;

	if (job->summary.memories & AQ_MEM_PAGEABLE)
		return aq_error_set(
			error, -EOPNOTSUPP,
			"a job on a stream cannot name pageable memory: pin it, or use an ordinary queue");

	status = cudaStreamIsCapturing(stream->handle, &capture);
	if (status)
		return aq_cuda_check(error, status, "preparing a job");
	*capturing = capture != cudaStreamCaptureStatusNone;
	return ensure_scratch(stream, stream->cuda->bulk.plan(job), error);
}

int aq_cuda_stream_reserve(struct aq_stream *stream, const struct aq_job *job,
			   struct aq_error *error)
{
	return aq_in_context(stream->cuda->context, error, [&] {
		struct aq_stream_job *ticket;
		bool capturing = false;
		int err = prepare(stream, job, &capturing, error);

		if (!err)
			err = stream->tickets.take(job->summary.nr_atomics, &ticket, error);
		if (err)
			return err;
		stream->tickets.put_unused(ticket);
		if (!capturing)
			free_outgrown(stream);
		return 0;
	});
}

/* Launches an uncaptured job behind all earlier ones, whatever streams they were on. */
static cudaError_t launch_in_turn(struct aq_stream *stream, const struct aq_job *job,
				  const struct aq_venue *venue, struct aq_stream_job *ticket)
{
	struct aq_cuda *cuda = stream->cuda;
	cudaError_t status = cudaSuccess, recorded;

	aq_courier_dismiss(&cuda->courier);
	/* That one handle names a different stream in each thread. */
	if (cuda->turn_taker &&
	    (cuda->turn_taker != stream || stream->handle == cudaStreamPerThread))
		status = cudaStreamWaitEvent(stream->handle, cuda->turn);
	if (status)
		return status;

	/* Even a job that was cut short has launches that must be waited for. */
	status = cuda->bulk.launch(job, venue);
	if (status && venue->ledger)
		cudaMemsetAsync(&venue->ledger->tally, 0, sizeof(venue->ledger->tally),
				stream->handle);
	cuda->turn_taker = stream;
	recorded = cudaEventRecord(cuda->turn, stream->handle);
	if (venue->ledger && !status)
		ticket->will_arrive = true;
	else if (ticket && !recorded)
		recorded = cudaEventRecord(ticket->ended, stream->handle);
	return status ? status : recorded;
}

static int submit(struct aq_stream *stream, const struct aq_job *job, struct aq_stream_job **out,
		  struct aq_error *error)
{
	struct aq_venue venue = { stream->handle };
	struct aq_stream_job *ticket = nullptr;
	int err = prepare(stream, job, &venue.captured, error);

	if (!err && (out || job->summary.nr_atomics))
		err = stream->tickets.take(job->summary.nr_atomics, &ticket, error);
	if (err)
		return err;

	if (!stream->scratches.empty()) {
		venue.scratch = stream->scratches.back().memory;
		stream->scratches.back().captured |= venue.captured;
	}
	if (ticket) {
		venue.parcel = ticket->parcel;
		ticket->captured = venue.captured;
	}
	if (out)
		venue.ledger = stream->ledger;

	err = aq_cuda_check(error,
			    venue.captured ? stream->cuda->bulk.launch(job, &venue) :
					     launch_in_turn(stream, job, &venue, ticket),
			    "launching a job");
	if (out && !err)
		*out = ticket;
	else if (ticket)
		aq_ticket_free(ticket);
	return err;
}

int aq_cuda_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			  struct aq_stream_job **ticket, struct aq_error *error)
{
	return aq_in_context(stream->cuda->context, error,
			     [&] { return submit(stream, job, ticket, error); });
}
