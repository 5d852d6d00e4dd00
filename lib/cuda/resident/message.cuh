/* SPDX-License-Identifier: MIT */
/* A small job as a message to the resident kernel, and its results from the reply. */
#ifndef AQ_CUDA_RESIDENT_MESSAGE_CUH
#define AQ_CUDA_RESIDENT_MESSAGE_CUH

#include "lib/executor.h"
#include "lib/gpu/extents.h"
#include "lib/gpu/tuning.h"
#include "protocol.cuh"

/* False if the job is better launched. @extents starts zeroed, and must be freed either way. */
bool aq_message_pack(union aq_message *message, aq_extents *extents, const struct aq_tuning *tuning,
		     const struct aq_job *job);

/* Also writes back the host bytes that the message carried. */
void aq_message_unpack(const union aq_message *message, const aq_extents *extents,
		       struct aq_results *results);

#endif /* AQ_CUDA_RESIDENT_MESSAGE_CUH */
