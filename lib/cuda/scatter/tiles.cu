// SPDX-License-Identifier: MIT
/*
 * Short sums, maxima and minima that may be regrouped. Each block takes one tile, in which the last
 * item to claim a hash leads those that have its key, and makes one atomic for them all. Unlike a
 * cache, this has nothing to clear or flush. Leaders stay in their lanes, so neighbours in a row
 * still reach memory together.
 */
#include "cache.cuh"

constexpr u32 THREADS = 512;
constexpr u32 ITEMS = 2;
constexpr u32 TILE = THREADS * ITEMS;
constexpr u32 HASH_BITS = 11;
/* In a warp. So few cost less to join one by one. */
constexpr u32 FEW_FOLLOWERS = 2;
constexpr u32 NO_LEADER = UINT32_MAX;

/* The general loaders would add a microsecond or two. This is for what loads_simply() admits. */
AQ_DEVICE void load_items(const aq_batch &batch, u32 first, u32 (&key)[ITEMS], u32 (&value)[ITEMS])
{
	const aq_array &operands = batch.scatter.operand[0];
	u64 address[ITEMS];

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 item = min(first + n * THREADS, batch.items - 1);
		const u32 i = aq_item_position(batch, item);

		address[n] = aq_element(operands, i, item - i * batch.columns);
		value[n] = aq_constant<u32>(batch, 0);
	}
	if (operands.address)
		aq_gather(address, batch.size, value);
	if (aq_index_size(batch.scatter.index_type[0]) == 8)
		aq_load_row_keys<u64, THREADS>(batch, first, key);
	else
		aq_load_row_keys<u32, THREADS>(batch, first, key);
}

/*
 * Shared memory adds floats by a loop of swaps, so the lanes that follow one leader first join
 * their values in the lowest of them. @next counts lanes from 1, and doubles its reach each time.
 */
template <class M>
AQ_DEVICE void join_followers(u32 &leader, u32 &value)
{
	const u32 peers = __match_any_sync(AQ_ALL_LANES, leader);
	u32 next = leader == NO_LEADER ? 0 : __ffs(peers & ~1U << aq_lane());

	while (__any_sync(AQ_ALL_LANES, next)) {
		const u32 more = __shfl_sync(AQ_ALL_LANES, value, next - 1);
		const u32 after = __shfl_sync(AQ_ALL_LANES, next, next - 1);

		if (next) {
			value = M::join(value, more);
			next = after;
		}
	}
	if ((u32)__ffs(peers) != aq_lane() + 1)
		leader = NO_LEADER;
}

/*
 * An item that another leads gets AQ_NO_KEY. One whose hash went to another key stays as it is.
 * Any claim may win; it is atomic just to make the race lawful. No unclaimed hash is ever read.
 */
template <class M>
AQ_DEVICE void join_tile(u32 (&key)[ITEMS], u32 (&value)[ITEMS])
{
	__shared__ u32 leaders[1 << HASH_BITS], keys[TILE], values[TILE];
	const auto own = [](u32 n) { return n * THREADS + threadIdx.x; };

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		keys[own(n)] = key[n];
		values[own(n)] = value[n];
		if (key[n] < AQ_MAX_KEYS)
			atomicExch(&leaders[aq_hash(key[n], HASH_BITS)], own(n));
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		u32 leader = key[n] < AQ_MAX_KEYS ? leaders[aq_hash(key[n], HASH_BITS)] : own(n);

		if (leader != own(n) && keys[leader] == key[n])
			key[n] = AQ_NO_KEY;
		else
			leader = NO_LEADER;
		if (M::is_float &&
		    __popc(__ballot_sync(AQ_ALL_LANES, leader != NO_LEADER)) > FEW_FOLLOWERS)
			join_followers<M>(leader, value[n]);
		if (leader != NO_LEADER)
			aq_join_shared<M>(&values[leader], value[n]);
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		value[n] = values[own(n)];
}

template <class M>
static __global__
__launch_bounds__(THREADS) void tiles_kernel(const __grid_constant__ aq_batch batch,
					     const __grid_constant__ aq_sink sink)
{
	const u32 first = blockIdx.x * TILE + threadIdx.x;
	u32 key[ITEMS], value[ITEMS];
	aq_bad_indices bad;

	aq_await_earlier_kernels();
	load_items(batch, first, key, value);
	aq_skip_bad_keys<THREADS>(batch, first, key, bad);
	aq_report_bad(batch.report, bad);
	aq_encode_terms<M>(batch, sink.target, value);
	aq_join_any_runs<M>(key, value);
	join_tile<M>(key, value);
	aq_sink_join<M>(sink, key, value);
}

static cudaError_t tiles_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_sink sink = aq_sink_of(*launch.gpu, batch, aq_target_table(batch));

	return aq_with_sum_or_max(batch, [&](auto monoid) {
		return aq_start_early(launch, tiles_kernel<decltype(monoid)>,
				      aq_div_up(batch.items, TILE), THREADS, 0, batch, sink);
	});
}

const aq_kernels aq_tiles_kernels = { .launch = tiles_launch };
