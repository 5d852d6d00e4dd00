// SPDX-License-Identifier: MIT
#include "host.cuh"
#include "lib/cuda/runtime/alloc.cuh"
#include "lib/cuda/runtime/wait.cuh"
#include "lib/gpu/strategy.h"
#include "message.cuh"

static constexpr u32 LAST_SEQUENCE = UINT32_MAX - 4;

void aq_resident_dismiss(struct aq_resident *resident)
{
	if (!resident->launched)
		return;
	resident->launched = false;
	resident->sequence += 2;
	__atomic_store_n(&resident->mailbox->request[0].sequence, resident->sequence,
			 __ATOMIC_RELEASE);
}

/* Before sequences repeat, wipes the cells that still carry old ones. */
static int start_over(struct aq_resident *resident, struct aq_error *error)
{
	aq_resident_dismiss(resident);
	return aq_in_context(resident->context, error, [&] {
		const cudaError_t status = aq_wait_stream(resident->stream);

		memset(resident->mailbox, 0, sizeof(*resident->mailbox));
		resident->sequence = 0;
		return aq_cuda_check(error, status, "stopping the resident kernel");
	});
}

static void post(struct aq_resident *resident, const union aq_message *message, u32 nr_cells)
{
	resident->sequence++;
	for (u32 n = nr_cells; n--;) {
		struct aq_cell *cell = &resident->mailbox->request[n];

		memcpy(cell->words, message->words[n], sizeof(cell->words));
		__atomic_store_n(&cell->sequence, resident->sequence, __ATOMIC_RELEASE);
	}
}

/* A kernel that has left says whether it took the request, so none runs twice. */
static bool needs_launch(const struct aq_resident *resident)
{
	const u64 exited = __atomic_load_n(&resident->mailbox->exited, __ATOMIC_RELAXED);

	return !resident->launched ||
	       (exited >> 32 == resident->launches && (u32)exited != resident->sequence);
}

static cudaError_t launch(struct aq_resident *resident)
{
	const cudaError_t status = aq_resident_launch(resident->mailbox, resident->sequence - 1,
						      ++resident->launches, resident->limits,
						      resident->stream);

	resident->launched = !status;
	return status;
}

/* Takes the cells that have arrived, from *@next on. True once it has them all. */
static bool collect(const struct aq_resident *resident, union aq_message *message, u32 *next,
		    u32 nr_cells)
{
	for (; *next < nr_cells; ++*next) {
		const struct aq_cell *cell = &resident->mailbox->reply[*next];

		if (__atomic_load_n(&cell->sequence, __ATOMIC_ACQUIRE) != resident->sequence)
			return false;
		memcpy(message->words[*next], cell->words, sizeof(cell->words));
	}
	return true;
}

/* Has the kernel run @message, and replaces that with the reply. */
static int exchange(struct aq_resident *resident, union aq_message *message, struct aq_error *error)
{
	const u32 nr_cells = aq_cells_for(message->header.size);
	u32 next = 0;

	const auto look = [&] {
		for (unsigned int i = 0; i < AQ_QUICK_LOOKS && !needs_launch(resident); i++)
			if (collect(resident, message, &next, nr_cells))
				return true;
		return false;
	};
	const auto launch_and_look = [&] {
		cudaError_t status = needs_launch(resident) ? launch(resident) : cudaSuccess;

		if (status || look())
			return status;
		status = cudaStreamQuery(resident->stream);
		return status ? status : cudaErrorNotReady;
	};

	if (resident->sequence >= LAST_SEQUENCE) {
		const int err = start_over(resident, error);

		if (err)
			return err;
	}
	post(resident, message, nr_cells);
	if (look())
		return 0;
	return aq_in_context(resident->context, error, [&] {
		return aq_cuda_check(error, aq_poll(launch_and_look), "running a small job");
	});
}

int aq_resident_run(struct aq_resident *resident, const struct aq_job *job,
		    struct aq_results *results, struct aq_error *error)
{
	struct aq_extents extents = {};
	int ret = 1;

	if (aq_message_pack(&resident->message, &extents, resident->tuning, job))
		ret = exchange(resident, &resident->message, error);
	if (!ret) {
		aq_message_unpack(&resident->message, &extents, results);
		results->strategies = 1ULL << AQ_STRATEGY_RESIDENT;
	}
	aq_extents_free(&extents);
	return ret;
}

int aq_resident_open(struct aq_resident *resident, int device, struct aq_error *error)
{
	const struct aq_tuning *tuning = resident->tuning;
	cudaError_t status = aq_resident_load();
	int khz;

	if (!status)
		status = cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, device);
	if (status)
		return aq_cuda_check(error, status, "loading the resident kernel");
	resident->limits = { (u64)khz * tuning->resident_life_us / 1000,
			     (u64)khz * tuning->resident_idle_us / 1000 };
	return aq_memory_get_zeroed(resident->stream, sizeof(*resident->mailbox), false,
				    (void **)&resident->mailbox, error);
}

void aq_resident_close(struct aq_resident *resident)
{
	if (!resident->mailbox)
		return;
	aq_resident_dismiss(resident);
	aq_wait_stream(resident->stream);
	aq_memory_put(resident->mailbox, false);
}
