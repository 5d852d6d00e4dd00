// SPDX-License-Identifier: MIT
/*
 * Splitting a batch by owner. The CPU reads the indices, a chunk at a time, and gives each item
 * its slot. atomicq's own commands then move the values, in whatever memory they lie.
 *
 * An owner's items are sorted further, into a bin for each range of its rows. A row's items keep
 * their order, and the owner then misses its cache and TLB far less.
 */

#include <string.h>

#include "mpi/call.h"

/* Positions whose slots stay in a core's cache. A GPU's jobs are better as large as can be. */
#define HOST_CHUNK (1 << 15)

/* The chunk area's arrays start at these multiples of call->chunk. */
enum {
	CHUNK_INDEX = 0,
	CHUNK_SLOT = 8,
	CHUNK_MASK = 12,
	CHUNK_WANTED = 13,
	CHUNK_BYTES = 14
};

enum action {
	HISTOGRAM,
	COUNT, /* into comm->bin_items, and the bad indices into call->bad */
	PLACE, /* from comm->cursor: finds each position's slot, and writes the keys */
};

static struct atomicq_array chunk_array(const struct aq_mpi_call *call, unsigned int which)
{
	return (struct atomicq_array){ call->comm->chunk.buffer, which * call->chunk };
}

static void *chunk_memory(const struct aq_mpi_call *call, unsigned int which)
{
	return call->comm->chunk.memory + which * call->chunk;
}

int aq_mpi_split_init(struct aq_mpi_call *call)
{
	const uint64_t limit = aq_mpi_share(call->comm, AQ_MPI_CHUNK_SHARE);
	int ret;

	/* A job's work counts masked positions too, and the capacity allows for max_work. */
	call->chunk = MIN(MIN(call->scatter->count, limit / CHUNK_BYTES), call->capacity);
	if (call->engine == ATOMICQ_ENGINE_CPU)
		call->chunk = MIN(call->chunk, HOST_CHUNK);
	ret = aq_mpi_reserve(call->comm, &call->comm->chunk, call->chunk * CHUNK_BYTES, limit);
	return ret ?: aq_mpi_side_reserve(call, &call->send, call->scatter->count);
}

static bool needs_fetching(const struct aq_mpi_input *input)
{
	return input->array.buffer && !input->mapped;
}

static void record_fetch(struct aq_mpi_call *call, const struct aq_mpi_input *input,
			 unsigned int which, uint64_t begin, uint64_t end)
{
	const struct atomicq_scatter copy = {
		.op = ATOMICQ_OP_EXCHANGE,
		.type = input->type,
		.mode = ATOMICQ_MODE_UNORDERED,
		.count = end - begin,
		.target = chunk_array(call, which),
		.rows = end - begin,
		.operand = { { input->array.buffer,
			       input->array.offset + begin * input->array.stride,
			       input->array.stride ?: ATOMICQ_ZERO } },
	};

	if (needs_fetching(input))
		atomicq_cmdbuf_scatter(call->comm->cmdbuf, &copy);
}

/* Makes the chunk that holds position @from readable, and cuts *@to down to its end. */
static int fetch(struct aq_mpi_call *call, uint64_t from, uint64_t *to)
{
	const uint64_t begin = from - from % call->chunk;
	const uint64_t end = MIN(begin + call->chunk, call->scatter->count);

	*to = MIN(*to, end);
	if (call->fetched == end || !(needs_fetching(&call->index) || needs_fetching(&call->mask)))
		return 0;
	call->fetched = end;
	record_fetch(call, &call->index, CHUNK_INDEX, begin, end);
	record_fetch(call, &call->mask, CHUNK_MASK, begin, end);
	return aq_mpi_run(call->comm, call->engine, NULL);
}

struct reader {
	const char *at; /* NULL: there is no such array */
	uint64_t stride;
};

static struct reader read_from(const struct aq_mpi_call *call, const struct aq_mpi_input *input,
			       unsigned int which, uint64_t from)
{
	const uint64_t size = atomicq_type_size(input->type);

	if (needs_fetching(input))
		return (struct reader){ chunk_memory(call, which) + from % call->chunk * size,
					size };
	if (input->mapped)
		return (struct reader){ input->mapped + from * input->array.stride,
					input->array.stride };
	return (struct reader){ 0 };
}

/* A negative index comes out past the end of any table. */
static __always_inline uint64_t load_index(const void *at, enum atomicq_type type)
{
	switch (type) {
	case ATOMICQ_U8:
		return *(const uint8_t *)at;
	case ATOMICQ_I8:
		return *(const int8_t *)at;
	case ATOMICQ_U16:
		return *(const uint16_t *)at;
	case ATOMICQ_I16:
		return *(const int16_t *)at;
	case ATOMICQ_U32:
		return *(const uint32_t *)at;
	case ATOMICQ_I32:
		return *(const int32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

static unsigned int class_of(uint64_t row)
{
	return row * 0x9e3779b97f4a7c15 >> (64 - AQ_MPI_CLASS_BITS);
}

/* Bins rise with the rows, and no bin has two owners. */
static size_t bin_of(uint64_t row, uint32_t owner, unsigned int range_shift)
{
	return (row >> range_shift) + owner;
}

static size_t first_bin(const struct aq_mpi_call *call, int owner)
{
	return bin_of(call->comm->first_row[owner], owner, call->range_shift);
}

/* The usual case, which is compiled apart. Every position is wanted in it. */
static bool is_simple(const struct aq_mpi_call *call)
{
	return call->index.array.buffer && !call->mask.array.buffer && call->passes == 1 &&
	       call->key_bytes == sizeof(uint32_t) &&
	       atomicq_type_size(call->index.type) >= sizeof(uint32_t);
}

/* A word in host memory is moved sooner beside its key than by a job afterwards. */
static bool packs_itself(const struct aq_mpi_call *call, enum aq_mpi_values which)
{
	return which == AQ_MPI_OPERAND_0 && call->travels[which] && is_simple(call) &&
	       call->operand.mapped && !call->direct && call->row == 1 &&
	       (call->row_bytes == sizeof(uint32_t) || call->row_bytes == sizeof(uint64_t));
}

/* A CPU's own prefetcher cannot follow as many streams as there are bins. */
static __always_inline void put(char *array, uint32_t slot, const void *value, size_t size)
{
	__builtin_prefetch(array + slot * size + 128, 1);
	memcpy(array + slot * size, value, size);
}

/* Looks at positions of one chunk. */
static __always_inline void walk_as(struct aq_mpi_call *call, enum action action, uint64_t from,
				    uint64_t to, enum atomicq_type type, bool simple)
{
	const struct atomicq_mpi_comm *comm = call->comm;
	const struct reader index = read_from(call, &call->index, CHUNK_INDEX, from);
	const struct reader mask = read_from(call, &call->mask, CHUNK_MASK, from);
	const uint64_t *first_row = comm->first_row, rows = first_row[comm->ranks];
	const unsigned int first_class = call->first_class[call->pass];
	const unsigned int classes = call->first_class[call->pass + 1] - first_class;
	const unsigned int shift = call->guess_shift, key_bytes = call->key_bytes;
	const unsigned int range_shift = call->range_shift;
	const uint32_t *guess = comm->guess;
	/* Only just out of range, since prefetching a wild address is slow. */
	const uint32_t no_slot = call->window_items;
	uint32_t *counters = action == COUNT ? comm->bin_items : comm->cursor;
	uint32_t *slots = chunk_memory(call, CHUNK_SLOT);
	uint8_t *wanted = chunk_memory(call, CHUNK_WANTED);
	char *keys = comm->send.memory;
	/* If the first operand is packed here, its bytes. */
	const uint64_t packed = simple && packs_itself(call, AQ_MPI_OPERAND_0) ? call->row_bytes :
										 0;
	const struct reader operand = packed ? read_from(call, &call->operand, 0, from) : index;
	char *values = packed ? comm->send.memory + call->send.offset[AQ_MPI_OPERAND_0] : NULL;
	uint64_t items = 0;

	for (uint64_t i = 0; i < to - from; i++) {
		bool want = simple || !mask.at || mask.at[i * mask.stride];
		uint64_t row = simple || index.at ? load_index(index.at + i * index.stride, type) :
						    from + i;
		uint32_t owner, slot;

		/* Bad indices belong to the first pass. */
		if (!simple && want)
			want = row < rows ? class_of(row) - first_class < classes : !first_class;
		if (action == PLACE && !simple)
			wanted[i] = want;
		if (__builtin_expect(!want || row >= rows, 0)) {
			if (action == PLACE)
				slots[i] = no_slot;
			if (action == COUNT && want && !call->bad.count++)
				call->bad.first = from + i;
			continue;
		}

		owner = guess[row >> shift];
		while (__builtin_expect(row >= first_row[owner + 1], 0))
			owner++;
		if (action == HISTOGRAM) {
			comm->histogram[(size_t)owner * AQ_MPI_CLASSES + class_of(row)]++;
			continue;
		}
		slot = counters[bin_of(row, owner, range_shift)]++;
		items++;
		if (action == COUNT)
			continue;
		slots[i] = slot;
		if (simple || key_bytes == sizeof(uint32_t))
			put(keys, slot, &(uint32_t){ row - first_row[owner] }, sizeof(uint32_t));
		else
			put(keys, slot, &(uint64_t){ row - first_row[owner] }, sizeof(uint64_t));
		if (action == PLACE && packed == sizeof(uint64_t))
			put(values, slot, operand.at + i * operand.stride, sizeof(uint64_t));
		else if (action == PLACE && packed)
			put(values, slot, operand.at + i * operand.stride, sizeof(uint32_t));
	}
	if (action == COUNT)
		call->window_items += items;
}

/* Walks from @from to *@to, or to the end of a chunk, which it then puts in *@to. */
static __always_inline int walk(struct aq_mpi_call *call, enum action action, uint64_t from,
				uint64_t *to)
{
	int ret = fetch(call, from, to);

	if (ret)
		return ret;
	if (!is_simple(call))
		walk_as(call, action, from, *to, call->index.type, false);
	else if (call->index.type == ATOMICQ_U32)
		walk_as(call, action, from, *to, ATOMICQ_U32, true);
	else if (call->index.type == ATOMICQ_I32)
		walk_as(call, action, from, *to, ATOMICQ_I32, true);
	else
		walk_as(call, action, from, *to, ATOMICQ_U64, true);
	return 0;
}

int aq_mpi_histogram(struct aq_mpi_call *call)
{
	int ret = 0;

	memset(call->comm->histogram, 0, sizeof(uint64_t) * AQ_MPI_CLASSES * call->comm->ranks);
	for (uint64_t from = 0, to; !ret && from < call->scatter->count; from = to) {
		to = call->scatter->count;
		ret = walk(call, HISTOGRAM, from, &to);
	}
	return ret;
}

/* The caller's array, from position @from on. */
static struct atomicq_array array_from(const struct aq_mpi_call *call, enum aq_mpi_values which,
				       uint64_t from)
{
	struct atomicq_array array = *aq_mpi_array(call->scatter, which);

	array.offset += from * aq_mpi_stride(&array, call->row, call->row_bytes / call->row);
	return array;
}

/* Records the move of a chunk's operands to their slots, or of its old values from theirs. */
static void record_move(struct aq_mpi_call *call, enum aq_mpi_values which, uint64_t from,
			uint64_t to)
{
	struct atomicq_scatter move = {
		.type = call->scatter->type,
		.mode = ATOMICQ_MODE_UNORDERED,
		.bounds = ATOMICQ_BOUNDS_DROP,
		.count = to - from,
		.row = call->row,
		.target = { call->send.values->buffer, call->send.offset[which] },
		.rows = call->window_items ?: ATOMICQ_ZERO,
		.index = { chunk_array(call, CHUNK_SLOT) },
	};

	if (which == AQ_MPI_OLD) {
		/* A bad index has no slot, and so gets its old values of 0. */
		move.op = ATOMICQ_OP_LOAD;
		move.old = array_from(call, which, from);
		if (!is_simple(call))
			move.mask = chunk_array(call, CHUNK_WANTED);
	} else {
		move.op = ATOMICQ_OP_EXCHANGE;
		move.operand[0] = array_from(call, which, from);
		move.constant[0] = call->scatter->constant[which];
	}
	atomicq_cmdbuf_scatter(call->comm->cmdbuf, &move);
}

/* Slots are not kept, but found again for the old values. */
static int move_window(struct aq_mpi_call *call, enum aq_mpi_values first, enum aq_mpi_values last)
{
	struct atomicq_mpi_comm *comm = call->comm;
	int ret = 0;

	comm->cursor[0] = 0;
	for (size_t bin = 1; bin < first_bin(call, comm->ranks); bin++)
		comm->cursor[bin] = comm->cursor[bin - 1] + comm->bin_items[bin - 1];
	for (uint64_t from = call->begin, to; !ret && from < call->end; from = to) {
		bool recorded = false;

		to = call->end;
		ret = walk(call, PLACE, from, &to);
		for (int which = first; !ret && which <= last; which++) {
			if (!call->travels[which] || packs_itself(call, which))
				continue;
			record_move(call, which, from, to);
			recorded = true;
		}
		if (recorded)
			ret = aq_mpi_run(comm, call->engine, NULL);
	}
	return ret;
}

int aq_mpi_window_open(struct aq_mpi_call *call)
{
	struct atomicq_mpi_comm *comm = call->comm;

	memset(comm->bin_items, 0, first_bin(call, comm->ranks) * sizeof(*comm->bin_items));
	call->window_items = 0;
	while (call->end < call->scatter->count && call->window_items < call->send.capacity) {
		uint64_t to = call->end + call->send.capacity - call->window_items;
		int ret = walk(call, COUNT, call->end, &to);

		if (ret)
			return ret;
		call->end = to;
	}
	for (int owner = 0; owner < comm->ranks; owner++) {
		comm->next[owner] = owner ? comm->next[owner - 1] + comm->pending[owner - 1] : 0;
		for (size_t bin = first_bin(call, owner); bin < first_bin(call, owner + 1); bin++)
			comm->pending[owner] += comm->bin_items[bin];
	}
	return move_window(call, AQ_MPI_OPERAND_0, AQ_MPI_OPERAND_1);
}

int aq_mpi_window_close(struct aq_mpi_call *call)
{
	int ret = call->scatter->old.buffer ? move_window(call, AQ_MPI_OLD, AQ_MPI_OLD) : 0;

	call->begin = call->end;
	return ret;
}
