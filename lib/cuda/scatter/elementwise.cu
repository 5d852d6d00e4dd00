// SPDX-License-Identifier: MIT
/* Scatters in which no two positions can race, such as gathers: a thread for each element. */
#include "items.cuh"

constexpr u32 THREADS = 256;

AQ_DEVICE aq_b128 update(const aq_batch &batch, u64 address, u32 i, u32 column)
{
	const aq_b128 old = aq_load<aq_b128>(address, batch.size);

	if (!aq_op_writes(batch.op))
		return old;

	aq_b128 result = aq_op_apply_value(batch.op, batch.type, old,
					   aq_operand<aq_b128>(batch, 0, i, column),
					   aq_operand<aq_b128>(batch, 1, i, column));

	/* An exact sum of two terms is their ordinary sum, but for f64's NaNs. */
	if (batch.mode == ATOMICQ_MODE_EXACT && aq_float_is_nan(batch.type, result.lo))
		result.lo = aq_float_nan(batch.type);
	aq_store(address, batch.size, result);
	return old;
}

static __global__
__launch_bounds__(THREADS) void elementwise_kernel(const __grid_constant__ aq_batch batch)
{
	const aq_scatter &scatter = batch.scatter;
	aq_bad_indices bad;

	for (u32 item = aq_thread(); item < batch.items; item += gridDim.x * THREADS) {
		const u32 i = item / batch.columns, column = item % batch.columns;
		aq_b128 old = {};

		if (!aq_scatter_live(&scatter, i))
			continue;

		const u64 row = aq_scatter_locate(&scatter, i);

		if (row)
			old = update(batch, row + column * scatter.step, i, column);
		else if (column == 0)
			bad.note(batch.begin + i);
		if (scatter.old.address)
			aq_store(aq_element(scatter.old, i, column), batch.size, old);
	}
	aq_report_bad(batch.report, bad);
}

static cudaError_t elementwise_launch(const aq_launch &launch, const aq_batch &batch)
{
	const u32 blocks =
		aq_min(aq_div_up(batch.items, THREADS), launch.gpu->multiprocessors * 64);

	return aq_start(launch, elementwise_kernel, blocks, THREADS, 0, batch);
}

const aq_kernels aq_elementwise_kernels = { .launch = elementwise_launch };
