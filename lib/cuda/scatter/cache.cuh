/* SPDX-License-Identifier: MIT */
/* A block's partial results, in shared memory. */
#ifndef AQ_CUDA_SCATTER_CACHE_CUH
#define AQ_CUDA_SCATTER_CACHE_CUH

#include "sink.cuh"

/* Joins each run of lanes that share a key into its last lane, and takes the others' keys away. */
template <class M, class T = typename M::T>
AQ_DEVICE void aq_join_runs(u32 &key, T &value)
{
	const u32 lane = aq_lane();
	const u32 heads = __ballot_sync(AQ_ALL_LANES, __shfl_up_sync(AQ_ALL_LANES, key, 1) != key) |
			  1;
	const u32 behind = __clz(heads << (AQ_WARP - 1 - lane));

	for (u32 distance = 1; distance < AQ_WARP; distance *= 2) {
		const T earlier = __shfl_up_sync(AQ_ALL_LANES, value, distance);

		if (distance <= behind)
			value = M::join(earlier, value);
	}
	if (lane < AQ_WARP - 1 && !(heads >> (lane + 1) & 1))
		key = AQ_NO_KEY;
}

/*
 * The same for each of a thread's items, if those in the middle have enough runs to repay it.
 * Returns whether they had.
 */
template <class M, u32 N, class T>
AQ_DEVICE bool aq_join_any_runs(u32 (&key)[N], T (&value)[N])
{
	const u32 middle = key[N / 2];
	const bool repeats = __shfl_up_sync(AQ_ALL_LANES, middle, 1) == middle &&
			     middle < AQ_MAX_KEYS;

	if (__popc(__ballot_sync(AQ_ALL_LANES, repeats)) <= AQ_WARP / 4)
		return false;
#pragma unroll
	for (u32 n = 0; n < N; n++)
		aq_join_runs<M>(key[n], value[n]);
	return true;
}

template <class M, class T = typename M::T>
AQ_DEVICE void aq_join_shared(T *entry, T value)
{
	if constexpr (M::kind == AQ_ADD && M::wide) {
		/* Shared memory adds only 32 bits without a loop. */
		const u32 low = value, before = atomicAdd((u32 *)entry, low);
		const u32 high = (value >> 32) + (before + low < low);

		if (high)
			atomicAdd((u32 *)entry + 1, high);
	} else if constexpr (M::kind == AQ_ADD) {
		atomicAdd(entry, value);
	} else if constexpr (M::kind == AQ_OR) {
		atomicOr(entry, value);
	} else if constexpr (M::kind == AQ_XOR) {
		atomicXor(entry, value);
	} else if constexpr (M::kind == AQ_MAX) {
		atomicMax(entry, value);
	} else if constexpr (M::kind == AQ_FADD && !M::wide) {
		/* In shared memory this keeps subnormals. */
		atomicAdd((float *)entry, __uint_as_float(value));
	} else if constexpr (M::kind == AQ_FADD) {
		atomicAdd((double *)entry, __longlong_as_double(value));
	} else {
		T seen = *(volatile T *)entry, expected;

		do {
			expected = seen;
			seen = atomicCAS(entry, expected, M::join(expected, value));
		} while (seen != expected);
	}
}

/*
 * A table that fits needs no hashing: each key has 2^copy_bits entries side by
 * side, so that the lanes of a warp stay out of each other's way. Otherwise
 * copy_bits is negative, and a key hashes to a pair of entries.
 */
template <class M, u32 THREADS, u32 CACHE_BITS, class T = typename M::T>
struct aq_cache {
	static constexpr u32 ENTRIES = 1 << CACHE_BITS;

	const aq_sink &sink;
	T *values;
	u32 *tags;
	u32 *last_missed; /* optional: the last key to miss each entry. It gets in on its second miss */
	int copy_bits;
	bool missed, hit; /* by this thread, since it last cleared them */

	__device__ __forceinline__ void clear()
	{
		for (u32 entry = threadIdx.x; entry < ENTRIES; entry += THREADS) {
			tags[entry] = AQ_NO_KEY;
			values[entry] = M::identity;
			if (last_missed)
				last_missed[entry] = AQ_NO_KEY;
		}
		__syncthreads();
	}

	__device__ __forceinline__ bool admits(u32 key)
	{
		return !last_missed ||
		       atomicExch(&last_missed[aq_hash(key, CACHE_BITS)], key) == key;
	}

	__device__ __forceinline__ bool claim(u32 entry, u32 key)
	{
		const u32 owner = atomicCAS(&tags[entry], AQ_NO_KEY, key);

		hit |= owner == key;
		return owner == AQ_NO_KEY || owner == key;
	}

	__device__ __forceinline__ void join_dense(u32 key, T value)
	{
		const u32 entry = key << copy_bits | (threadIdx.x & ((1 << copy_bits) - 1));

		tags[entry] = key;
		aq_join_shared<M>(&values[entry], value);
	}

	/* Returns whether the key has an entry. */
	__device__ __forceinline__ bool join_hashed(u32 key, T value)
	{
		u32 entry = aq_hash(key, CACHE_BITS - 1) * 2;
		const u64 pair = *(volatile u64 *)&tags[entry];
		const u32 first = pair, second = pair >> 32;
		bool found = first == key || second == key;

		hit |= found;
		entry += second == key;
		if (!found && second == AQ_NO_KEY && admits(key))
			found = claim(entry, key) || claim(++entry, key);
		if (found)
			aq_join_shared<M>(&values[entry], value);
		return found;
	}

	/* Sets @key to AQ_NO_KEY if it has an entry. */
	__device__ __forceinline__ void join(u32 &key, T value)
	{
		if (key >= AQ_MAX_KEYS)
			return;

		/* Only global memory's f64 add leaves a NaN untouched. */
		const bool past = M::kind == AQ_FADD && M::wide &&
				  aq_float_is_nan(ATOMICQ_F64, value);

		if (!past && copy_bits >= 0)
			join_dense(key, value);
		if (!past && (copy_bits >= 0 || join_hashed(key, value)))
			key = AQ_NO_KEY;
		else
			missed = true;
	}

	/* After a barrier. Each thread reads the entries that it clears. */
	__device__ __forceinline__ void flush_hashed()
	{
#pragma unroll 1
		for (u32 entry = threadIdx.x; entry < ENTRIES; entry += 2 * THREADS) {
			u32 key[] = { tags[entry], tags[entry + THREADS] };
			T value[] = { values[entry], values[entry + THREADS] };

			aq_sink_join<M>(sink, key, value);
		}
	}

	/* After a barrier. Neighbouring lanes take neighbouring keys, but copies in different banks. */
	__device__ __forceinline__ void flush_dense()
	{
		const u32 last_copy = (1 << copy_bits) - 1;

#pragma unroll 1
		for (u32 first = threadIdx.x; first < ENTRIES >> copy_bits; first += THREADS) {
			u32 key = AQ_NO_KEY;
			T value = M::identity;

			for (u32 copy = 0; copy <= last_copy; copy++) {
				const u32 entry = first << copy_bits | ((first + copy) & last_copy);

				key = min(key, tags[entry]);
				value = M::join(value, values[entry]);
			}
			aq_sink_join_one<M>(sink, key, value);
		}
	}
};

#endif /* AQ_CUDA_SCATTER_CACHE_CUH */
