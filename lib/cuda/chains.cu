// SPDX-License-Identifier: MIT
/*
 * No element crosses a 16-byte boundary, so atomics in different 16-byte granules
 * are independent. The host links those whose granules hash alike into a chain,
 * in order, and one GPU thread walks each chain.
 */
#include "apply.cuh"
#include "chains.cuh"

static constexpr unsigned int THREADS = 64;
static constexpr u32 READ_AHEAD = 8;
/* Up to this many are read across the bus, which is quicker than starting a copy. */
static constexpr u32 READ_IN_PLACE = 8;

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

void aq_chains::start(cudaStream_t stream, struct aq_single *singles, struct aq_single *scratch,
		      struct atomicq_pkt_value *olds)
{
	this->stream = stream;
	this->singles = singles;
	this->scratch = scratch;
	this->olds = olds;
	count = 0;
}

/* Working backwards, each single goes in front of its chain. The first is nobody's next. */
void aq_chains::link()
{
	unsigned int bits = 2;

	while (1U << bits < 4 * count)
		bits++;
	memset(heads, 0, sizeof(*heads) << bits);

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
	if (count > READ_IN_PLACE) {
		const cudaError_t status = cudaMemcpyAsync(
			scratch, singles, count * sizeof(*singles), cudaMemcpyHostToDevice, stream);

		if (status)
			return status;
		source = scratch;
	}
	walk_chains<<<(count + THREADS - 1) / THREADS, THREADS, 0, stream>>>(source, count, olds);

	singles += count;
	if (olds)
		olds += count;
	count = 0;
	return cudaGetLastError();
}
