// SPDX-License-Identifier: MIT
#include "ticket.cuh"
#include "wait.cuh"

static constexpr size_t SMALLEST_PARCEL = 512;
static constexpr size_t SLAB_SIZE = 64 << 10;

static bool in_use(const struct aq_stream_job *ticket)
{
	if (ticket->will_arrive)
		return !aq_parcel_arrived(ticket->parcel);
	/* Any other error is the context's, and the launch will report it. */
	return ticket->ended && cudaEventQuery(ticket->ended) == cudaErrorNotReady;
}

struct aq_stream_job *aq_ticket_pool::take_idle(size_t size)
{
	const std::lock_guard<std::mutex> guard(lock);

	for (auto sized = idle.lower_bound(size); sized != idle.end(); ++sized) {
		std::list<aq_stream_job> &tickets = sized->second;

		if (tickets.empty())
			continue;

		struct aq_stream_job *ticket = &tickets.front();

		if (in_use(ticket))
			continue;
		ticket->will_arrive = false;
		taken.splice(taken.end(), tickets, ticket->self);
		return ticket;
	}
	return nullptr;
}

int aq_ticket_pool::grow(size_t size, struct aq_error *error)
{
	const size_t slab_size = std::max(size, SLAB_SIZE);
	std::list<aq_block> slab(1);
	const int err = aq_memory_get(slab_size, false, &slab.front().memory, error);

	if (err)
		return err;
	slab.front().size = slab_size;
	slabs.splice(slabs.end(), slab);
	cuda->scratch_held += slab_size;

	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &tickets = idle[size];

	for (size_t at = 0; at < slab_size; at += size) {
		auto *parcel = (struct aq_parcel *)((u8 *)slabs.back().memory + at);

		tickets.push_front({ this, {}, parcel, size });
		tickets.front().self = tickets.begin();
	}
	return 0;
}

int aq_ticket_pool::take(u32 nr_atomics, struct aq_stream_job **ticket, struct aq_error *error)
{
	size_t size = SMALLEST_PARCEL;
	int err;

	while (size < aq_parcel_size(nr_atomics))
		size *= 2;
	while (!(*ticket = take_idle(size))) {
		err = grow(size, error);
		if (err)
			return err;
	}
	if ((*ticket)->ended)
		return 0;

	err = aq_cuda_check(error,
			    cudaEventCreateWithFlags(&(*ticket)->ended, cudaEventDisableTiming),
			    "making an event");
	if (err)
		put_unused(*ticket);
	return err;
}

void aq_ticket_pool::put(struct aq_stream_job *ticket)
{
	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &tickets = idle.at(ticket->size);
	const bool done = ticket->will_arrive && aq_parcel_arrived(ticket->parcel);

	if (!ticket->captured)
		tickets.splice(done ? tickets.begin() : tickets.end(), taken, ticket->self);
}

void aq_ticket_pool::put_unused(struct aq_stream_job *ticket)
{
	const std::lock_guard<std::mutex> guard(lock);
	std::list<aq_stream_job> &tickets = idle.at(ticket->size);

	tickets.splice(tickets.begin(), taken, ticket->self);
}

void aq_ticket_pool::destroy()
{
	for (auto &sized : idle)
		taken.splice(taken.end(), sized.second);
	for (const struct aq_stream_job &ticket : taken)
		if (ticket.ended)
			cudaEventDestroy(ticket.ended);
	for (const struct aq_block &slab : slabs) {
		aq_memory_put(slab.memory, false);
		cuda->scratch_held -= slab.size;
	}
}

int aq_ticket_wait(struct aq_stream_job *ticket, s64 timeout_ns, struct aq_results *results,
		   struct aq_error *error)
{
	if (ticket->captured) {
		if (aq_parcel_read_replay(ticket->parcel, results))
			return 0;
		return aq_error_set(
			error, -EAGAIN,
			"the job was captured in a graph, and no replay has finished yet");
	}

	const struct aq_cuda *cuda = ticket->pool->cuda;
	bool arrived = aq_parcel_arrived(ticket->parcel);

	for (unsigned int i = 0; timeout_ns && i < AQ_QUICK_LOOKS && !arrived; i++)
		arrived = aq_parcel_arrived(ticket->parcel);

	/* The turn ends with this job or a later one. */
	const auto query = [&] {
		return aq_parcel_arrived(ticket->parcel) ? cudaSuccess : cudaEventQuery(cuda->turn);
	};
	const auto wait = [&] {
		const cudaError_t status = aq_poll(query, timeout_ns);

		if (status == cudaErrorNotReady)
			return aq_error_set(error, -ETIMEDOUT, "the job has not ended yet");
		return aq_cuda_check(error, status, "running a job");
	};
	const int err = arrived ? 0 : aq_in_context(cuda->context, error, wait);

	if (!err)
		aq_parcel_read(ticket->parcel, results);
	return err;
}

void aq_ticket_free(struct aq_stream_job *ticket)
{
	ticket->pool->put(ticket);
}
