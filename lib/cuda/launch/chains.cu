// SPDX-License-Identifier: MIT
/*
 * No element crosses a 16-byte boundary, so atomics in different 16-byte granules
 * are independent. The host links those whose granules hash alike into a chain,
 * in order, and one GPU thread walks each chain.
 */
#include <algorithm>

#include "chains.cuh"
#include "lib/cuda/device/apply.cuh"

static constexpr unsigned int THREADS = 64;
static constexpr u32 READ_AHEAD = 8;

static __global__ void __launch_bounds__(THREADS)
	walk_chains(const struct aq_single *__restrict__ singles, u32 count,
		    struct atomicq_pkt_value *olds)
{
	u32 at = blockIdx.x * THREADS + threadIdx.x;

	if (at >= count)
		return;

	struct aq_single single = singles[at];
	struct atomicq_pkt_value value = {};
	bool have_value = false;

	if (!single.leads)
		return;
	for (;;) {
		const struct aq_single next = singles[single.next ? single.next : at];

		/* A long chain is on a hot word, and its singles tend to be neighbours. */
		if (have_value && at + READ_AHEAD < count)
			asm volatile("prefetch.L1 [%0];" : : "l"(&singles[at + READ_AHEAD]));
		if (single.address && !have_value)
			value = aq_volatile_load(single.address, single.size);
		if (olds)
			olds[at] = value;
		if (single.address && aq_op_writes(single.op)) {
			value = aq_apply(single.op, single.type, value, single.operand[0],
					 single.operand[1]);
			aq_volatile_store(single.address, single.size, value);
		}
		if (!single.next)
			return;
		have_value = next.address == single.address && next.size == single.size;
		at = single.next;
		single = next;
	}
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
