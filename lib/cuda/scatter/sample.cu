// SPDX-License-Identifier: MIT
#include "items.cuh"
#include "sample.cuh"

constexpr u32 THREADS = 1024;
constexpr u32 PAIRS = 4; /* of neighbouring items, for each thread */
constexpr u32 COUNTER_BITS = 13;
/* A key that so many pairs start with has about 1 item in 300, and is not there by chance. */
constexpr u32 HOT_COUNT = 14;
constexpr u32 LONG_RUN = 256;
constexpr u32 SECTOR = 32;
constexpr u32 PAGE = 4096;

typedef u32 counters[1 << COUNTER_BITS];

AQ_DEVICE u32 sampled_item(const aq_batch &batch, u32 n, u32 thread)
{
	return __umulhi(aq_hash(n * THREADS + thread, 32), batch.items);
}

/* Whether neighbouring indices, and others, mostly name different pages. A page has one bit. */
AQ_DEVICE bool is_distant(const aq_batch &batch, counters &seen)
{
	u32 pages = 0;

	__syncthreads();
	for (u32 n = 0; n < PAIRS; n++) {
		const u32 key = aq_item_key(batch, sampled_item(batch, n / 2, threadIdx.x) +
							   n % 2 * batch.columns);
		const u32 bit = aq_hash(key * batch.unit / PAGE, COUNTER_BITS + 5);
		const u32 flag = 1U << bit % 32;

		pages += __syncthreads_count(key < batch.keys &&
					     !(atomicOr(&seen[bit / 32], flag) & flag));
	}
	return pages > PAIRS * THREADS * 3 / 4;
}

AQ_DEVICE bool is_granted(const aq_batch &batch, aq_wish wish, counters &counts)
{
	u32 key[PAIRS][2], near = 0;
	bool hot = false;

	if (wish == AQ_WISH_DISTANT)
		return is_distant(batch, counts);

	/* To find padding, an odd thread looks a long run past the thread before it. */
	const u32 follows = wish == AQ_WISH_SPREAD_OR_PADDED && threadIdx.x % 2;

#pragma unroll
	for (u32 n = 0; n < PAIRS; n++)
		aq_load_keys<1>(batch,
				sampled_item(batch, n, threadIdx.x - follows) + follows * LONG_RUN,
				key[n]);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < PAIRS; n++) {
		const bool valid = key[n][0] < AQ_MAX_KEYS;
		const bool padding = wish == AQ_WISH_SPREAD_OR_PADDED &&
				     key[n][0] == __shfl_xor_sync(AQ_ALL_LANES, key[n][0], 1) &&
				     key[n][0] == key[n][1];

		hot |= valid && !padding &&
		       atomicAdd(&counts[aq_hash(key[n][0], COUNTER_BITS)], 1) >= HOT_COUNT - 1;
		near += __syncthreads_count(valid &&
					    __usad(key[n][0], key[n][1], 0) * batch.unit < SECTOR);
	}
	hot = __syncthreads_or(hot);
	return wish == AQ_WISH_HOT ? hot : !hot && near < PAIRS * THREADS / 4;
}

static __global__
__launch_bounds__(THREADS) void sample_kernel(const __grid_constant__ aq_batch batch,
					      aq_strategy first, aq_strategy second, aq_wish wish,
					      aq_verdict *verdict)
{
	__shared__ counters counts;

	aq_await_earlier_kernels();
	for (u32 n = threadIdx.x; n < AQ_COUNT(counts); n += THREADS)
		counts[n] = 0;

	const bool granted = is_granted(batch, wish, counts);

	if (threadIdx.x)
		return;
	*verdict = { !granted, granted };
	aq_report_strategy(batch.report, granted ? first : second);
}

cudaError_t aq_sample(const aq_launch &launch, const aq_scatter_plan &plan, const aq_batch &batch,
		      aq_verdict *verdict)
{
	return aq_start(launch, sample_kernel, 1, THREADS, 0, batch, plan.strategy, plan.otherwise,
			plan.wish, verdict);
}
