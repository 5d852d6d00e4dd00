// SPDX-License-Identifier: MIT
/* The resident kernel: one warp that serves small jobs from the mailbox, with no launch for each. */
#include "core/element.h"
#include "lib/cuda/device/apply.cuh"
#include "protocol.cuh"

/* It ends the kernel whatever the clock does. A poll takes about a microsecond. */
static constexpr u32 MAX_POLLS = 1 << 13;

static __shared__ union aq_message message;

static __device__ u64 reach(u64 address)
{
	return address && address < AQ_MESSAGE_SIZE ? (u64)message.bytes + address : address;
}

/*
 * Applies each lane's op, as if in the order of the lanes, and returns its old
 * value. Elements that overlap must be the very same. Address 0 sits out.
 */
static __device__ __forceinline__ struct atomicq_pkt_value
apply_in_order(u64 address, u32 op, u32 type, u32 size, struct atomicq_pkt_value v,
	       struct atomicq_pkt_value w)
{
	const u32 lane = threadIdx.x;
	struct atomicq_pkt_value old = {};

	if (address)
		old = aq_volatile_load(address, size);

	const u32 peers = __match_any_sync(AQ_ALL_LANES, address);
	const u32 writers = __ballot_sync(AQ_ALL_LANES, address && aq_op_writes(op));
	const u32 earlier = peers & ((1U << lane) - 1);
	const u32 previous = earlier ? 31 - __clz(earlier) : lane;
	const int rank = address ? __popc(earlier) : -1;
	struct atomicq_pkt_value value = old;

	for (int round = 0; __any_sync(AQ_ALL_LANES, rank >= round); round++) {
		const struct atomicq_pkt_value handed = {
			__shfl_sync(AQ_ALL_LANES, value.lo, previous),
			__shfl_sync(AQ_ALL_LANES, value.hi, previous)
		};

		if (round == rank) {
			old = handed;
			value = aq_apply(op, type, old, v, w);
		}
	}
	if (peers & writers && peers >> lane == 1)
		aq_volatile_store(address, size, value);
	__syncwarp();
	return old;
}

static __device__ void run_alone(struct aq_single *single)
{
	const u64 address = reach(single->address);
	struct atomicq_pkt_value old = {};

	if (address)
		old = aq_volatile_load(address, single->size);
	if (address && aq_op_writes(single->op))
		aq_volatile_store(address, single->size,
				  aq_apply(single->op, single->type, old, single->operand[0],
					   single->operand[1]));
	single->operand[0] = old;
}

/* Neighbours of different widths may overlap in part. */
static __device__ bool widths_clash(u64 address, u32 size)
{
	const u32 near = __match_any_sync(AQ_ALL_LANES, address >> 4);
	const u32 alike = __match_any_sync(AQ_ALL_LANES, size);

	return __any_sync(AQ_ALL_LANES, address && near & ~alike);
}

static __device__ void run_singles(struct aq_single *singles, u32 count)
{
	const u32 lane = threadIdx.x;

	if (count > 1) {
		const struct aq_single mine = lane < count ? singles[lane] : aq_single{};
		const u64 address = reach(mine.address);

		if (!widths_clash(address, mine.size)) {
			const struct atomicq_pkt_value old =
				apply_in_order(address, mine.op, mine.type, mine.size,
					       mine.operand[0], mine.operand[1]);

			if (lane < count)
				singles[lane].operand[0] = old;
			return;
		}
		__syncwarp();
	}
	for (u32 i = 0; !lane && i < count; i++)
		run_alone(&singles[i]);
}

static __device__ void note_bad_indices(const struct aq_message_step *step, u32 count, u32 first)
{
	struct aq_message_header &header = message.header;

	if (step->op.bounds == ATOMICQ_BOUNDS_DROP) {
		header.dropped += count;
		return;
	}
	if (!header.skipped) {
		header.first_command = step->command;
		header.first_position = first;
	}
	header.skipped += count;
}

static __device__ void run_scatter(const struct aq_message_step *step, struct aq_scatter *scatter)
{
	const u32 lane = threadIdx.x;
	const u32 row = scatter->row, elements = scatter->count * row;
	const u32 size = step->width;

	if (lane < AQ_NR_ARRAYS)
		AQ_ARRAY(scatter, lane)->address = reach(AQ_ARRAY(scatter, lane)->address);
	else if (lane == AQ_NR_ARRAYS)
		scatter->target = reach(scatter->target);
	__syncwarp();

	for (u32 first = 0; first < elements; first += AQ_LANES) {
		const u32 i = (first + lane) / row, j = (first + lane) % row;
		struct atomicq_pkt_value operand[2] = { scatter->constant[0],
							scatter->constant[1] };
		bool live = first + lane < elements;
		u64 address = 0;

		if (live && scatter->mask.address)
			live = aq_volatile_load(aq_array_at(&scatter->mask, i, 0), 1).lo;
		if (live) {
			for (unsigned int n = 0; n < 2; n++)
				if (scatter->operand[n].address)
					operand[n] = aq_volatile_load(
						aq_array_at(&scatter->operand[n],
							    aq_scatter_operand_row(scatter, n, i),
							    j),
						size);
			address = aq_scatter_locate(scatter, i);
		}

		const u32 bad = __ballot_sync(AQ_ALL_LANES, live && !address && !j);

		if (bad && !lane)
			note_bad_indices(step, __popc(bad), (first + __ffs(bad) - 1) / row);

		const struct atomicq_pkt_value old =
			apply_in_order(address ? address + j * scatter->step : 0, step->op.op,
				       step->op.type, size, operand[0], operand[1]);

		if (live && scatter->old.address)
			aq_volatile_store(aq_array_at(&scatter->old, i, j), size, old);
	}
}

static __device__ void run_move(const struct aq_move *move, u32 width)
{
	const u64 dst = reach(move->dst), src = reach(move->src);

	for (u32 at = threadIdx.x * width; at < move->size; at += AQ_LANES * width) {
		const u64 from = src ? src + at : (u64)move->pattern.bytes + (dst + at) % 16;

		aq_volatile_store(dst + at, width, aq_volatile_load(from, width));
	}
}

static __device__ void run_steps()
{
	for (u32 at = message.header.first_step; at < message.header.size;) {
		struct aq_message_step *step = (struct aq_message_step *)&message.bytes[at];

		if (step->kind == AQ_MESSAGE_SINGLES)
			run_singles((struct aq_single *)(step + 1),
				    (step->size - sizeof(*step)) / sizeof(struct aq_single));
		else if (step->kind == AQ_MESSAGE_SCATTER)
			run_scatter(step, (struct aq_scatter *)(step + 1));
		else
			run_move((struct aq_move *)(step + 1), step->width);
		__syncwarp();
		at += step->size;
	}

	if (message.header.fence == AQ_FENCE_SYSTEM)
		__threadfence_system();
	else if (message.header.fence == AQ_FENCE_DEVICE)
		__threadfence();
	__syncwarp();
}

/* PTX makes a .b128 access indivisible, where a vector's elements are separate accesses. */
static __device__ struct aq_cell load_cell(const struct aq_cell *from)
{
	u64 low, high;

	asm volatile("{ .reg .b128 cell; ld.relaxed.sys.global.b128 cell, [%2];"
		     "mov.b128 {%0, %1}, cell; }"
		     : "=l"(low), "=l"(high)
		     : "l"(from)
		     : "memory");
	return { { (u32)low, (u32)(low >> 32), (u32)high }, (u32)(high >> 32) };
}

static __device__ void store_cell(struct aq_cell *to, const u32 (&words)[3], u32 sequence)
{
	asm volatile("{ .reg .b128 cell; mov.b128 cell, {%1, %2};"
		     "st.relaxed.sys.global.b128 [%0], cell; }"
		     :
		     : "l"(to), "l"((u64)words[1] << 32 | words[0]),
		       "l"((u64)sequence << 32 | words[2])
		     : "memory");
}

static __device__ void unpack(u32 n, const struct aq_cell &cell)
{
	for (unsigned int i = 0; i < AQ_COUNT(cell.words); i++)
		message.words[n][i] = cell.words[i];
}

/* Fetches the cells past those that polling reads, all in one trip. False if any is stale. */
static __device__ bool receive_rest(const struct aq_mailbox *mailbox, u32 nr_cells, u32 sequence)
{
	constexpr u32 ROUNDS = AQ_MAILBOX_CELLS / AQ_LANES;
	struct aq_cell cells[ROUNDS];
	bool fresh = true;

#pragma unroll
	for (u32 round = 1; round < ROUNDS; round++)
		if (round * AQ_LANES < nr_cells)
			cells[round] = load_cell(&mailbox->request[round * AQ_LANES + threadIdx.x]);
#pragma unroll
	for (u32 round = 1; round < ROUNDS; round++) {
		if (round * AQ_LANES + threadIdx.x < nr_cells) {
			unpack(round * AQ_LANES + threadIdx.x, cells[round]);
			fresh &= cells[round].sequence == sequence;
		}
	}
	return __all_sync(AQ_ALL_LANES, fresh);
}

static __device__ void reply(struct aq_mailbox *mailbox, u32 nr_cells, u32 sequence)
{
	for (u32 n = threadIdx.x; n < nr_cells; n += AQ_LANES)
		store_cell(&mailbox->reply[n], message.words[n], sequence);
}

/* The same in every lane. PTX leaves %globaltimer unspecified in code that the driver compiles. */
static __device__ u64 cycles()
{
	return __shfl_sync(AQ_ALL_LANES, clock64(), 0);
}

static __global__ void __launch_bounds__(AQ_LANES)
	resident(struct aq_mailbox *mailbox, u32 served, u32 launch,
		 const struct aq_resident_limits limits)
{
	const u32 lane = threadIdx.x;
	const u64 started = cycles();
	u64 now, busy = started;
	/* A narrower poll returns sooner, and the next job is often like the last. */
	u32 polled = AQ_LANES, polls = 0;

	do {
		const struct aq_cell cell = lane < polled ? load_cell(&mailbox->request[lane]) :
							    aq_cell{ {}, served };
		const u32 sequence = __shfl_sync(AQ_ALL_LANES, cell.sequence, 0);
		const u32 nr_cells = aq_cells_for((u16)__shfl_sync(AQ_ALL_LANES, cell.words[0], 0));

		if (sequence - served > 1)
			break;
		if (sequence != served)
			polled = nr_cells;
		/* If this poll was too narrow, or overtook the host, the next has the whole job. */
		if (sequence != served &&
		    __all_sync(AQ_ALL_LANES, lane >= nr_cells || cell.sequence == sequence) &&
		    (nr_cells <= AQ_LANES || receive_rest(mailbox, nr_cells, sequence))) {
			unpack(lane, cell);
			__syncwarp();
			run_steps();
			reply(mailbox, nr_cells, sequence);
			served = sequence;
			busy = cycles();
		}
		now = cycles();
	} while (now - started < limits.life && now - busy < limits.idle && ++polls < MAX_POLLS);

	if (!lane)
		*(volatile u64 *)&mailbox->exited = (u64)launch << 32 | served;
}

cudaError_t aq_resident_launch(struct aq_mailbox *mailbox, u32 served, u32 launch,
			       struct aq_resident_limits limits, cudaStream_t stream)
{
	resident<<<1, AQ_LANES, 0, stream>>>(mailbox, served, launch, limits);
	return cudaGetLastError();
}

cudaError_t aq_resident_load()
{
	cudaFuncAttributes attributes;

	return cudaFuncGetAttributes(&attributes, resident);
}
