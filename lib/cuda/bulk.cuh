/* SPDX-License-Identifier: MIT */
/* A job as launches on a stream. It is planned first, so that nothing is allocated half way. */
#ifndef AQ_CUDA_BULK_CUH
#define AQ_CUDA_BULK_CUH

#include "chains.cuh"
#include "parcel.cuh"
#include "scatter/strategy.h"
#include "staging.cuh"

#define AQ_JOB_STRATEGIES(X)    \
	X(RESIDENT, "resident") \
	X(CHAINS, "chains")     \
	X(STAGED, "staged")

enum {
	AQ_JOB_BEFORE_FIRST = AQ_NR_SCATTER_STRATEGIES - 1,
#define AQ_ENUMERATE(id, name) AQ_JOB_##id,
	AQ_JOB_STRATEGIES(AQ_ENUMERATE)
#undef AQ_ENUMERATE
};

/* What a job's launches are given. It must last until they have run. */
struct aq_venue {
	cudaStream_t stream;
	bool captured;
	void *scratch;
	struct aq_ledger *ledger; /* NULL if nobody wants the results */
	struct aq_parcel *parcel; /* may be NULL if then there are no single atomics either */
};

struct aq_bulk {
	const struct aq_gpu *gpu;

	/* Says how much scratch @job needs. Throws std::bad_alloc. */
	size_t plan(const struct aq_job *job);
	/* @job is the one that was planned last. */
	cudaError_t launch(const struct aq_job *job, const struct aq_venue *venue);

private:
	aq_staging staging;
	aq_chains chains;
	/* Scratch holds the stand-ins, the old values, and then what one command needs. */
	size_t staged_size;
	size_t olds_size;
	size_t command_size;

	cudaError_t launch_command(const struct aq_launch *launch,
				   const struct aq_command &command);
};

#endif /* AQ_CUDA_BULK_CUH */
