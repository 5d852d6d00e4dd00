// SPDX-License-Identifier: MIT
/* One rank's arguments. */

#include <stddef.h>

#include "mpi/call.h"

/* A field that atomicq.h has gained must be refused until this library carries it. */
static bool has_unknown_fields(const struct atomicq_scatter *scatter)
{
	const size_t known =
		offsetof(struct atomicq_scatter, source_type) + sizeof(scatter->source_type);

	return !aq_mpi_is_zero((const char *)scatter + known, sizeof(*scatter) - known);
}

/* The default of `rows`. libatomicq's check has passed the target. */
static uint64_t rows_that_fit(const struct atomicq_array *target, uint64_t row, uint64_t width)
{
	uint64_t step = aq_mpi_or_default(target->step, width), last, room, stride;

	if (__builtin_mul_overflow(row - 1, step, &last) ||
	    __builtin_sub_overflow(atomicq_buffer_size(target->buffer), target->offset, &room) ||
	    __builtin_sub_overflow(room, last, &room) || room < width)
		return 0;
	stride = aq_mpi_stride(target, row, width);
	return stride ? (room - width) / stride + 1 : 1;
}

/* Clears *@all_mapped if the CPU cannot reach the array. */
static int check_buffer(struct atomicq_buffer *buffer, void **memory, bool *all_mapped)
{
	*memory = NULL;
	if (!buffer || !atomicq_buffer_map(buffer, memory))
		return 0;
	*all_mapped = false;
	/* This refuses a local buffer, whose contents would not last from one round to the next. */
	return aq_mpi_check(atomicq_buffer_read(buffer, 0, NULL, 0));
}

static int check_input(struct aq_mpi_input *input, const struct atomicq_array *array,
		       enum atomicq_type type, uint64_t count, bool *all_mapped)
{
	void *memory;
	char byte;
	int ret;

	input->array = *array;
	input->array.stride = aq_mpi_or_default(array->stride, atomicq_type_size(type));
	input->type = type;
	ret = check_buffer(array->buffer, &memory, all_mapped);
	if (ret || !memory || !count)
		return ret;
	input->mapped = (char *)memory + array->offset;
	/* A mapping waits for nothing, but a read waits for the jobs that write the buffer. */
	return aq_mpi_check(atomicq_buffer_read(array->buffer, array->offset, &byte, 1));
}

static int check_arrays(struct aq_mpi_call *call)
{
	static const enum atomicq_type index_types[] = {
		[ATOMICQ_INDEX_U32] = ATOMICQ_U32, [ATOMICQ_INDEX_I32] = ATOMICQ_I32,
		[ATOMICQ_INDEX_U64] = ATOMICQ_U64, [ATOMICQ_INDEX_I64] = ATOMICQ_I64,
		[ATOMICQ_INDEX_U8] = ATOMICQ_U8,   [ATOMICQ_INDEX_I8] = ATOMICQ_I8,
		[ATOMICQ_INDEX_U16] = ATOMICQ_U16, [ATOMICQ_INDEX_I16] = ATOMICQ_I16,
	};
	const struct atomicq_scatter *scatter = call->scatter;
	unsigned int index_type = scatter->index[0].buffer ? scatter->index_type[0] : 0;
	bool target_mapped = true, mapped = true;
	void *memory;
	int ret;

	if (index_type >= sizeof(index_types) / sizeof(*index_types))
		return aq_mpi_fail(-EOPNOTSUPP, "libatomicq-mpi does not know this index type");
	ret = check_buffer(scatter->target.buffer, &memory, &target_mapped);
	for (int i = 0; !ret && i < AQ_MPI_NR_VALUES; i++)
		ret = check_buffer(aq_mpi_array(scatter, i)->buffer, &memory, &mapped);
	if (!ret)
		ret = check_input(&call->index, &scatter->index[0], index_types[index_type],
				  scatter->count, &mapped);
	if (!ret)
		ret = check_input(&call->mask, &scatter->mask, ATOMICQ_U8, scatter->count, &mapped);
	if (!ret)
		ret = check_input(&call->operand, &scatter->operand[0], scatter->type,
				  scatter->count, &mapped);
	call->operand.array.stride =
		aq_mpi_stride(&scatter->operand[0], call->row, atomicq_type_size(scatter->type));

	call->direct = call->comm->cuda_context && !target_mapped;
	call->engine = mapped && !call->direct ? ATOMICQ_ENGINE_CPU : ATOMICQ_ENGINE_AUTO;
	return ret;
}

int aq_mpi_check_call(struct aq_mpi_call *call, struct aq_mpi_header *header)
{
	const struct atomicq_scatter *scatter = call->scatter;
	int ret;

	if (!scatter)
		return aq_mpi_fail(-EINVAL, "scatter is NULL");
	/* Whatever would be wrong with it on this rank's rows alone is wrong here too. */
	ret = aq_mpi_check(atomicq_cmdbuf_scatter(call->comm->cmdbuf, scatter));
	atomicq_cmdbuf_reset(call->comm->cmdbuf);
	if (ret)
		return ret;
	if (scatter->image.dim)
		return aq_mpi_fail(-EOPNOTSUPP, "an image cannot span ranks; give the table rows");
	if (scatter->source.buffer)
		return aq_mpi_fail(
			-EOPNOTSUPP,
			"a source cannot span ranks; gather the operand with a load first");
	if (has_unknown_fields(scatter))
		return aq_mpi_fail(-EOPNOTSUPP,
				   "the scatter has a field that libatomicq-mpi does not know");

	call->row = scatter->row ?: 1;
	call->rows =
		aq_mpi_or_default(scatter->rows, rows_that_fit(&scatter->target, call->row,
							       atomicq_type_size(scatter->type)));
	*header = (struct aq_mpi_header){
		.op = scatter->op,
		.type = scatter->type,
		.mode = scatter->mode,
		.scope = scatter->scope,
		.order = scatter->order,
		.bounds = scatter->bounds,
		.row = call->row,
		.rows = call->rows,
		.count = scatter->count,
		.constant = { scatter->constant[0], scatter->constant[1] },
	};
	for (int i = 0; i < AQ_MPI_NR_VALUES; i++)
		header->has[i] = aq_mpi_array(scatter, i)->buffer;
	return check_arrays(call);
}
