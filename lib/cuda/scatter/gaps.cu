// SPDX-License-Identifier: MIT
/* Each block sets one chunk aside and counts its keys, and then puts those back in their places. */
#include <cub/block/block_scan.cuh>

#include "gaps.cuh"

constexpr u32 THREADS = AQ_GAP_CHUNKS;

struct chunk {
	u32 begin;
	u32 end;

	__device__ __forceinline__ chunk(u32 items)
	{
		const u32 size = aq_div_up(items, AQ_GAP_CHUNKS);

		begin = min(blockIdx.x * size, items);
		end = min(begin + size, items);
	}
};

static __global__ __launch_bounds__(THREADS) void set_aside_kernel(aq_gaps *gaps,
								   const aq_pairs pairs,
								   const aq_pairs spare, u32 items)
{
	const chunk chunk(items);
	u32 kept = 0;

	if (!gaps->any)
		return;
	for (u32 round = chunk.begin; round < chunk.end; round += THREADS) {
		const u32 place = round + threadIdx.x;
		u32 key = AQ_NO_KEY;

		if (place < chunk.end) {
			spare.keys[place] = key = pairs.keys[place];
			spare.payload[place] = pairs.payload[place];
			pairs.keys[place] = AQ_NO_KEY;
		}
		kept += __syncthreads_count(key < AQ_MAX_KEYS);
	}
	if (threadIdx.x == 0)
		gaps->kept[blockIdx.x] = kept;
}

static __global__ __launch_bounds__(THREADS) void put_back_kernel(const aq_gaps *gaps,
								  const aq_pairs pairs,
								  const aq_pairs spare, u32 items)
{
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage storage;
	const chunk chunk(items);
	u32 next, rank, kept;

	if (!gaps->any)
		return;
	scan(storage).ExclusiveSum(threadIdx.x < blockIdx.x ? gaps->kept[threadIdx.x] : 0, rank,
				   next);
	for (u32 round = chunk.begin; round < chunk.end; round += THREADS, next += kept) {
		const u32 place = min(round + threadIdx.x, chunk.end - 1);
		const u32 key = spare.keys[place], payload = spare.payload[place];
		const bool keep = round + threadIdx.x < chunk.end && key < AQ_MAX_KEYS;

		__syncthreads();
		scan(storage).ExclusiveSum(keep, rank, kept);
		if (keep) {
			pairs.keys[next + rank] = key;
			pairs.payload[next + rank] = payload;
		}
	}
}

cudaError_t aq_close_gaps(const aq_launch &launch, aq_gaps *gaps, const aq_pairs &pairs,
			  const aq_pairs &spare, u32 items)
{
	cudaError_t err;

	err = aq_start(launch, set_aside_kernel, AQ_GAP_CHUNKS, THREADS, 0, gaps, pairs, spare,
		       items);
	if (!err)
		err = aq_start(launch, put_back_kernel, AQ_GAP_CHUNKS, THREADS, 0, gaps, pairs,
			       spare, items);
	return err;
}
