/* SPDX-License-Identifier: MIT */
/* Waiting for the GPU: promptly if it is quick, and without holding a core if it is not. */
#ifndef AQ_CUDA_RUNTIME_WAIT_CUH
#define AQ_CUDA_RUNTIME_WAIT_CUH

#include <algorithm>
#include <chrono>
#include <thread>

#include "context.cuh"

/* Pinned memory is looked at this often before CUDA is asked whether the GPU has failed. */
constexpr unsigned int AQ_QUICK_LOOKS = 1 << 15;

/*
 * Calls @query until it stops returning cudaErrorNotReady, or @timeout_ns has
 * passed, unless that is negative. A sleep adds at most about 2% to the wait.
 */
template <typename Query>
static cudaError_t aq_poll(Query query, s64 timeout_ns = -1)
{
	using namespace std::chrono;
	constexpr nanoseconds spin = 4ms, longest_sleep = 2ms;
	const auto start = steady_clock::now();

	for (;;) {
		const cudaError_t status = query();

		if (status != cudaErrorNotReady)
			return status;

		const nanoseconds waited = steady_clock::now() - start;

		if (timeout_ns >= 0 && waited.count() >= timeout_ns)
			return status;
		if (waited > spin)
			std::this_thread::sleep_for(std::min(waited / 64, longest_sleep));
	}
}

static inline cudaError_t aq_wait_stream(cudaStream_t stream)
{
	return aq_poll([&] { return cudaStreamQuery(stream); });
}

static inline cudaError_t aq_wait_event(cudaEvent_t event)
{
	return aq_poll([&] { return cudaEventQuery(event); });
}

#endif /* AQ_CUDA_RUNTIME_WAIT_CUH */
