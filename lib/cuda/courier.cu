// SPDX-License-Identifier: MIT
#include "courier.cuh"
#include "wait.cuh"

static constexpr u32 LAST_SEQUENCE = UINT32_MAX - 4;

void aq_courier_dismiss(struct aq_courier *courier)
{
	if (!courier->launched)
		return;
	courier->launched = false;
	courier->sequence += 2;
	__atomic_store_n(&courier->mailbox->request[0].sequence, courier->sequence,
			 __ATOMIC_RELEASE);
}

/* Before sequences repeat, wipes the cells that still carry old ones. */
static int start_over(struct aq_courier *courier, struct aq_error *error)
{
	aq_courier_dismiss(courier);
	return aq_in_context(courier->context, error, [&] {
		const cudaError_t status = aq_wait_stream(courier->stream);

		memset(courier->mailbox, 0, sizeof(*courier->mailbox));
		courier->sequence = 0;
		return aq_cuda_check(error, status, "stopping the resident kernel");
	});
}

static void post(struct aq_courier *courier, const union aq_message *message, u32 nr_cells)
{
	courier->sequence++;
	for (u32 n = nr_cells; n--;) {
		struct aq_cell *cell = &courier->mailbox->request[n];

		memcpy(cell->words, message->words[n], sizeof(cell->words));
		__atomic_store_n(&cell->sequence, courier->sequence, __ATOMIC_RELEASE);
	}
}

/* A kernel that says farewell also says whether it took the request, so none runs twice. */
static bool unattended(const struct aq_courier *courier)
{
	const u64 farewell = __atomic_load_n(&courier->mailbox->farewell, __ATOMIC_RELAXED);

	return !courier->launched ||
	       (farewell >> 32 == courier->launches && (u32)farewell != courier->sequence);
}

static cudaError_t launch(struct aq_courier *courier)
{
	const cudaError_t status = aq_resident_launch(courier->mailbox, courier->sequence - 1,
						      ++courier->launches, courier->stream);

	courier->launched = !status;
	return status;
}

/* Takes the cells that have arrived, from *@next on. True once it has them all. */
static bool collect(const struct aq_courier *courier, union aq_message *message, u32 *next,
		    u32 nr_cells)
{
	for (; *next < nr_cells; ++*next) {
		const struct aq_cell *cell = &courier->mailbox->reply[*next];

		if (__atomic_load_n(&cell->sequence, __ATOMIC_ACQUIRE) != courier->sequence)
			return false;
		memcpy(message->words[*next], cell->words, sizeof(cell->words));
	}
	return true;
}

int aq_courier_exchange(struct aq_courier *courier, union aq_message *message,
			struct aq_error *error)
{
	const u32 nr_cells = aq_cells_for(message->header.size);
	u32 next = 0;

	const auto look = [&] {
		for (unsigned int i = 0; i < AQ_QUICK_LOOKS && !unattended(courier); i++)
			if (collect(courier, message, &next, nr_cells))
				return true;
		return false;
	};
	const auto attend = [&] {
		cudaError_t status = unattended(courier) ? launch(courier) : cudaSuccess;

		if (status || look())
			return status;
		status = cudaStreamQuery(courier->stream);
		return status ? status : cudaErrorNotReady;
	};

	if (courier->sequence >= LAST_SEQUENCE) {
		const int err = start_over(courier, error);

		if (err)
			return err;
	}
	post(courier, message, nr_cells);
	if (look())
		return 0;
	return aq_in_context(courier->context, error, [&] {
		return aq_cuda_check(error, aq_poll(attend), "running a small job");
	});
}
