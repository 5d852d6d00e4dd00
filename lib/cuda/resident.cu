// SPDX-License-Identifier: MIT
/* The resident kernel: one warp that serves small jobs from the mailbox, with no launch for each. */
#include "apply.cuh"
#include "core/element.h"
#include "extents.cuh"
#include "mailbox.cuh"

/* While it runs it holds up cudaDeviceSynchronize() and cudaFree(), so it must leave soon. */
static constexpr u64 LIFE_NS = 850000;
static constexpr u64 IDLE_NS = 250000;

static constexpr u32 WARP = 0xffffffff;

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

	const u32 peers = __match_any_sync(WARP, address);
	const u32 writers = __ballot_sync(WARP, address && aq_op_writes(op));
	const u32 earlier = peers & ((1U << lane) - 1);
	const u32 previous = earlier ? 31 - __clz(earlier) : lane;
	const int my_turn = address ? __popc(earlier) : -1;
	struct atomicq_pkt_value value = old;

	for (int turn = 0; __any_sync(WARP, my_turn >= turn); turn++) {
		const struct atomicq_pkt_value handed = { __shfl_sync(WARP, value.lo, previous),
							  __shfl_sync(WARP, value.hi, previous) };

		if (turn == my_turn) {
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
	const u32 near = __match_any_sync(WARP, address >> 4);
	const u32 alike = __match_any_sync(WARP, size);

	return __any_sync(WARP, address && near & ~alike);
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

static __device__ void note_bad_indices(const struct aq_step *step, u32 count, u32 first)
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

static __device__ void run_scatter(const struct aq_step *step, struct aq_scatter *scatter)
{
	const u32 lane = threadIdx.x;
	const u32 row = scatter->row, elements = scatter->count * row;
	const u32 size = step->width;

	if (!lane)
		aq_scatter_move(scatter, [](u64 address) { return reach(address); });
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
						aq_array_at(&scatter->operand[n], i, j), size);
			address = aq_scatter_locate(scatter, i);
		}

		const u32 bad = __ballot_sync(WARP, live && !address && !j);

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
		struct aq_step *step = (struct aq_step *)&message.bytes[at];

		if (step->kind == AQ_STEP_SINGLES)
			run_singles((struct aq_single *)(step + 1),
				    (step->size - sizeof(*step)) / sizeof(struct aq_single));
		else if (step->kind == AQ_STEP_SCATTER)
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

static __device__ struct aq_cell load_cell(const struct aq_cell *from)
{
	struct aq_cell cell;

	asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
		     : "=r"(cell.words[0]), "=r"(cell.words[1]), "=r"(cell.words[2]),
		       "=r"(cell.sequence)
		     : "l"(from)
		     : "memory");
	return cell;
}

static __device__ void unpack(u32 n, const struct aq_cell &cell)
{
	for (unsigned int i = 0; i < AQ_COUNT(cell.words); i++)
		message.words[n][i] = cell.words[i];
}

/* Fetches the cells past those that polling reads, all in one trip. */
static __device__ void receive_rest(const struct aq_mailbox *mailbox, u32 nr_cells)
{
	constexpr u32 ROUNDS = AQ_MAILBOX_CELLS / AQ_LANES;
	struct aq_cell cells[ROUNDS];

#pragma unroll
	for (u32 round = 1; round < ROUNDS; round++)
		if (round * AQ_LANES < nr_cells)
			cells[round] = load_cell(&mailbox->request[round * AQ_LANES + threadIdx.x]);
#pragma unroll
	for (u32 round = 1; round < ROUNDS; round++)
		if (round * AQ_LANES < nr_cells)
			unpack(round * AQ_LANES + threadIdx.x, cells[round]);
}

static __device__ void reply(struct aq_mailbox *mailbox, u32 nr_cells, u32 sequence)
{
	for (u32 n = threadIdx.x; n < nr_cells; n += AQ_LANES)
		asm volatile("st.volatile.global.v4.u32 [%0], {%1, %2, %3, %4};"
			     :
			     : "l"(&mailbox->reply[n]), "r"(message.words[n][0]),
			       "r"(message.words[n][1]), "r"(message.words[n][2]), "r"(sequence)
			     : "memory");
}

/* The same in every lane. */
static __device__ u64 now_ns()
{
	u64 time;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
	return __shfl_sync(WARP, time, 0);
}

static __global__ void __launch_bounds__(AQ_LANES)
	resident(struct aq_mailbox *mailbox, u32 served, u32 launch)
{
	const u32 lane = threadIdx.x;
	const u64 born = now_ns();
	u64 now, busy = born;
	/* A narrower poll returns sooner, and the next job is often like the last. */
	u32 polled = AQ_LANES;

	do {
		const struct aq_cell cell = lane < polled ? load_cell(&mailbox->request[lane]) :
							    aq_cell{ {}, served };
		const u32 sequence = __shfl_sync(WARP, cell.sequence, 0);
		const u32 nr_cells = aq_cells_for((u16)__shfl_sync(WARP, cell.words[0], 0));

		if (sequence - served > 1)
			break;
		if (sequence != served)
			polled = nr_cells;
		/* If this poll was too narrow, or overtook the host, the next has the whole job. */
		if (sequence != served &&
		    __all_sync(WARP, lane >= nr_cells || cell.sequence == sequence)) {
			unpack(lane, cell);
			if (nr_cells > AQ_LANES)
				receive_rest(mailbox, nr_cells);
			__syncwarp();
			run_steps();
			reply(mailbox, nr_cells, sequence);
			served = sequence;
			busy = now_ns();
		}
		now = now_ns();
	} while (now - born < LIFE_NS && now - busy < IDLE_NS);

	if (!lane)
		*(volatile u64 *)&mailbox->farewell = (u64)launch << 32 | served;
}

cudaError_t aq_resident_launch(struct aq_mailbox *mailbox, u32 served, u32 launch,
			       cudaStream_t stream)
{
	resident<<<1, AQ_LANES, 0, stream>>>(mailbox, served, launch);
	return cudaGetLastError();
}

cudaError_t aq_resident_load(int *architecture)
{
	cudaFuncAttributes attributes = {};
	const cudaError_t status = cudaFuncGetAttributes(&attributes, resident);

	*architecture = attributes.ptxVersion;
	return status;
}
