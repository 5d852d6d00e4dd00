/* SPDX-License-Identifier: MIT */
/* The host's side of the mailbox. It starts the resident kernel whenever there is none. */
#ifndef AQ_CUDA_RESIDENT_HOST_CUH
#define AQ_CUDA_RESIDENT_HOST_CUH

#include <atomic>

#include "lib/cuda/runtime/context.cuh"
#include "lib/executor.h"
#include "lib/gpu/tuning.h"
#include "protocol.cuh"

struct aq_resident {
	const struct aq_tuning *tuning;
	CUcontext context; /* entered only if there is a need */
	cudaStream_t stream;
	struct aq_resident_limits limits;
	struct aq_mailbox *mailbox;
	union aq_message message;
	u32 sequence; /* of the last request */
	u32 launches;
	bool launched; /* and not dismissed, though the kernel may have left of itself */
	/* Any thread sets it. compute-sanitizer lets a kernel reach only memory that is older. */
	std::atomic<bool> allocated;
};

/* The caller has set the first three fields, zeroed the rest, and entered the context. */
int aq_resident_open(struct aq_resident *resident, int device, struct aq_error *error);
/* In the context too. Also undoes an open that failed. */
void aq_resident_close(struct aq_resident *resident);

/* As the executor's run(). Returns 1, having done nothing, if the job is better launched. */
int aq_resident_run(struct aq_resident *resident, const struct aq_job *job,
		    struct aq_results *results, struct aq_error *error);

/* Asks the kernel to make way for other launches. It does not wait. */
void aq_resident_dismiss(struct aq_resident *resident);

#endif /* AQ_CUDA_RESIDENT_HOST_CUH */
