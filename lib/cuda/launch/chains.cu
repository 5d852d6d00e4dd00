// SPDX-License-Identifier: MIT
/*
 * No element crosses a 16-byte boundary, so atomics in different 16-byte granules
 * are independent. The host links those whose granules hash alike into a chain,
 * in order, and one GPU thread walks each chain.
 */
#include <algorithm>

#include "chains.cuh"
#include "lib/cuda/device/apply.cuh"

static constexpr u32 THREADS = AQ_WARP;
static constexpr u32 WINDOW = 8 * THREADS;

/* One thread's way along its chain. It keeps an element in registers while that is wanted again. */
struct walker {
	u32 at;
	bool live;
	bool dense; /* its last step was short */
	bool changed;
	u32 size;
	u64 address;
	struct atomicq_pkt_value value;

	__device__ __forceinline__ void write_back()
	{
		if (changed)
			aq_volatile_store(address, size, value);
		changed = false;
	}

	__device__ __forceinline__ void hold(const struct aq_single &single)
	{
		if (single.address != address || single.size != size) {
			write_back();
			address = single.address;
			size = single.size;
			if (address)
				value = aq_volatile_load(address, size);
		}
	}

	__device__ __forceinline__ void step(const struct aq_single single,
					     struct atomicq_pkt_value *olds)
	{
		hold(single);
		if (olds)
			olds[at] = value;
		if (address && aq_op_writes(single.op)) {
			value = aq_apply(single.op, single.type, value, single.operand[0],
					 single.operand[1]);
			changed = true;
		}
		advance(single.next);
	}

	__device__ __forceinline__ void advance(u32 next)
	{
		live = next;
		dense = next - at < WINDOW / 4;
		at = next;
	}

	/* Goes on while the singles are in the window, and of TYPE on the element that it holds. */
	template <u32 TYPE>
	__device__ __forceinline__ void sprint(const struct aq_single *window, u32 base,
					       struct atomicq_pkt_value *olds)
	{
		struct aq_single single = window[at - base];
		bool alike;

		do {
			const struct aq_single next = window[(single.next - base) % WINDOW];

			if (olds)
				olds[at] = value;
			value = aq_apply_typed<TYPE>(single.op, value, single.operand[0],
						     single.operand[1]);
			changed |= aq_op_writes(single.op);
			advance(single.next);
			alike = next.address == address && next.type == TYPE;
			single = next;
		} while (alike && live && at - base < WINDOW);
	}

	__device__ __forceinline__ void cross(const struct aq_single *window, u32 base,
					      struct atomicq_pkt_value *olds)
	{
#define SPRINT(id, ...)                                   \
	case ATOMICQ_##id:                                \
		sprint<ATOMICQ_##id>(window, base, olds); \
		break;
		while (live && at - base < WINDOW) {
			hold(window[at - base]);
			switch (window[at - base].type) {
				AQ_TYPES(SPRINT)
			}
		}
	}
};

/* A long chain is on a hot word, and its singles are close. So the warp reads ahead for it. */
static __global__ void __launch_bounds__(THREADS)
	walk_chains(const struct aq_single *__restrict__ singles, u32 count,
		    struct atomicq_pkt_value *olds)
{
	__shared__ struct aq_single window[WINDOW];
	struct walker walker = { blockIdx.x * THREADS + threadIdx.x };

	if (walker.at < count) {
		const struct aq_single first = singles[walker.at];

		if (first.leads)
			walker.step(first, olds);
	}
	while (__any_sync(AQ_ALL_LANES, walker.live)) {
		const u32 dense = __ballot_sync(AQ_ALL_LANES, walker.live && walker.dense);

		if (dense) {
			const u32 base = __shfl_sync(AQ_ALL_LANES, walker.at, __ffs(dense) - 1);

#pragma unroll
			for (u32 n = 0; n < WINDOW; n += THREADS)
				window[n + threadIdx.x] =
					singles[min(base + n + threadIdx.x, count - 1)];
			__syncwarp();
			walker.cross(window, base, olds);
			__syncwarp();
		}
		if (walker.live)
			walker.step(singles[walker.at], olds);
	}
	walker.write_back();
}

static unsigned int hash_bits(u32 count)
{
	return aq_bit_length(count - 1) + 2;
}

size_t aq_chains::scratch_size(u32 nr_atomics)
{
	return std::min(nr_atomics, AT_ONCE) * sizeof(struct aq_single);
}

aq_chains::aq_chains(const aq_launch &launch, u32 nr_atomics, struct aq_single *singles,
		     struct atomicq_pkt_value *olds)
	: launch(launch), singles(singles), olds(olds)
{
	if (nr_atomics)
		heads.reset(new u16[1U << hash_bits(std::min(nr_atomics, AT_ONCE))]);
}

/* Working backwards, each single goes in front of its chain. The first is nobody's next. */
void aq_chains::link()
{
	const unsigned int bits = hash_bits(count);

	std::fill_n(heads.get(), 1U << bits, 0);

	for (u32 i = count; i--;) {
		if (!singles[i].address)
			continue;

		u16 &head = heads[(singles[i].address >> 4) * 0x9e3779b97f4a7c15ULL >> (64 - bits)];

		if (head) {
			singles[i].next = head;
			singles[head].leads = false;
		}
		head = i;
	}
}

cudaError_t aq_chains::flush()
{
	const struct aq_single *source = singles;

	if (!count)
		return cudaSuccess;
	link();
	if (count > launch.gpu->tuning->chains_max_uncopied) {
		const cudaError_t status = cudaMemcpyAsync(launch.scratch, singles,
							   count * sizeof(*singles),
							   cudaMemcpyHostToDevice, launch.stream);

		if (status)
			return status;
		source = (const struct aq_single *)launch.scratch;
	}

	const cudaError_t status = aq_start(launch, walk_chains, aq_div_up(count, THREADS), THREADS,
					    0, source, count, olds);

	singles += count;
	if (olds)
		olds += count;
	count = 0;
	return status;
}
