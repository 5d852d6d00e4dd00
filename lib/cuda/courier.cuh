/* SPDX-License-Identifier: MIT */
/* The host's side of the mailbox. It starts the resident kernel whenever there is none. */
#ifndef AQ_CUDA_COURIER_CUH
#define AQ_CUDA_COURIER_CUH

#include "context.cuh"
#include "mailbox.cuh"

struct aq_courier {
	struct aq_mailbox *mailbox; /* zero at first */
	CUcontext context; /* entered only if there is a need */
	cudaStream_t stream;
	u32 sequence; /* of the last request */
	u32 launches;
	bool launched; /* and not dismissed, though the kernel may have left of itself */
};

/* Has the resident kernel run @message, and replaces that with the reply. */
int aq_courier_exchange(struct aq_courier *courier, union aq_message *message,
			struct aq_error *error);

/* Asks the kernel to make way for other launches. It does not wait. */
void aq_courier_dismiss(struct aq_courier *courier);

#endif /* AQ_CUDA_COURIER_CUH */
