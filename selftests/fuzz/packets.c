// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fuzzes the check and the executors behind it. Whatever passes must stay inside
 * its buffers, write only where it said it would, and give the same bits on the
 * plain executor, a few steps at a time, as on the cpu backend's.
 *
 * An input is packets, and a hash of it seeds the contents of the buffers.
 * Random bytes seldom pass, so a mutator of our own makes and bends likely packets.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/exec.h"
#include "core/ops.h"
#include "lib/executor.h"
#include "selftests/common/index_types.h"
#include "selftests/common/packets.h"
#include "selftests/common/rng.h"

#define NR_SLOTS 6
#define MAX_WORK 4096

#define CHECK(condition)                                                              \
	do {                                                                          \
		if (!(condition)) {                                                   \
			(void)fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			abort();                                                      \
		}                                                                     \
	} while (0)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);

static const u64 slot_sizes[NR_SLOTS] = { 2048, 512, 1024, 1000, 333, 0 };

struct machine {
	struct aq_slot slots[NR_SLOTS];
	struct atomicq_pkt_value *olds;
	struct aq_job job;
};

static u8 *bytes_of(const struct machine *machine, unsigned int n)
{
	return aq_pointer(machine->slots[n].base);
}

/* Slot 2 holds small numbers, which make good indices. */
static void machine_init(struct machine *machine, const void *packets, size_t size, u64 seed)
{
	struct rng rng = { seed };

	*machine = (struct machine){ .job = { packets, size, machine->slots, NR_SLOTS } };
	for (unsigned int n = 0; n < NR_SLOTS; n++) {
		/* Exactly its size, so that AddressSanitizer sees a step outside. */
		u64 *memory = malloc(slot_sizes[n]);

		CHECK(memory);
		rng_fill(&rng, memory, slot_sizes[n]);
		for (size_t word = 0; n == 1 && word < slot_sizes[n] / 8; word++)
			memory[word] &= 7;
		machine->slots[n] = (struct aq_slot){ .base = aq_address(memory),
						      .size = slot_sizes[n],
						      .memory = AQ_MEM_HOST };
	}
}

static void machine_free(struct machine *machine)
{
	for (unsigned int n = 0; n < NR_SLOTS; n++)
		free(bytes_of(machine, n));
	free(machine->olds);
}

/* Brings @shadow up to date in the spans that @packet writes; the rest must not differ. */
static void check_spans(const struct machine *machine, struct machine *shadow,
			const struct atomicq_pkt_header *packet)
{
	struct aq_span spans[AQ_MAX_SPANS];
	unsigned int count = aq_packet_spans(&machine->job, packet, spans);

	for (const struct aq_span *span = spans; span < spans + count; span++) {
		unsigned int n = span->slot - 1;
		const struct aq_slot *slot = &machine->slots[n];

		CHECK(span->start >= slot->start && span->start + span->size <= slot->end);
		CHECK(slot->written || !span->written);
		if (span->written)
			memcpy(bytes_of(shadow, n) + span->start,
			       bytes_of(machine, n) + span->start, span->size);
	}
	for (unsigned int n = 0; n < NR_SLOTS; n++)
		CHECK(memcmp(bytes_of(shadow, n), bytes_of(machine, n), slot_sizes[n]) == 0);
}

static struct aq_outcome run_plain(struct machine *machine, struct machine *shadow, u64 steps)
{
	const struct atomicq_pkt_header *packet = machine->job.packets;
	void *scratch = malloc(aq_exec_scratch_size(&machine->job));
	struct aq_exec exec;

	aq_exec_init(&exec, &machine->job, scratch, machine->olds);
	for (; aq_exec_fetch(&exec); packet = aq_packet_next(packet)) {
		u64 budget = steps;

		while (!aq_exec_command(&exec, &budget))
			budget = steps;
		check_spans(machine, shadow, packet);
	}
	free(scratch);
	return exec.outcome;
}

static struct aq_outcome run_tuned(struct machine *machine)
{
	static const struct atomicq_device_desc desc;
	static struct aq_executor *executor;
	struct aq_results results = { .olds = machine->olds };
	struct aq_error error;

	if (!executor)
		CHECK(aq_cpu_executor.open(&desc, &executor, &error) == 0);
	CHECK(aq_cpu_executor.run(executor, &machine->job, &results, &error) == 0);
	return results.outcome;
}

static void compare(struct machine *plain, struct machine *shadow, struct machine *tuned, u64 steps)
{
	size_t old_bytes = plain->job.summary.nr_atomics * sizeof(*plain->olds);
	struct aq_outcome want, got;

	tuned->job.summary = plain->job.summary;
	plain->olds = malloc(old_bytes);
	tuned->olds = malloc(old_bytes);
	want = run_plain(plain, shadow, steps);
	got = run_tuned(tuned);

	for (unsigned int n = 0; n < NR_SLOTS; n++)
		CHECK(memcmp(bytes_of(plain, n), bytes_of(tuned, n), slot_sizes[n]) == 0);
	CHECK(memcmp(plain->olds, tuned->olds, old_bytes) == 0);
	CHECK(want.skipped == got.skipped && want.dropped == got.dropped);
	CHECK(want.first_command == got.first_command && want.first_position == got.first_position);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct machine plain, shadow, tuned;
	struct aq_refusal refusal = { 0 };
	u8 *packets = malloc(size);
	u64 seed = size;

	CHECK(packets);
	memcpy(packets, data, size);
	for (size_t at = 0; at < size; at += 8)
		seed = seed * 31 + data[at];

	machine_init(&plain, packets, size, seed);
	if (aq_job_check(&plain.job, MAX_WORK, &refusal)) {
		CHECK(refusal.cause);
	} else if (!plain.job.summary.system_b128 || aq_have_cas128()) {
		machine_init(&shadow, packets, size, seed);
		machine_init(&tuned, packets, size, seed);
		compare(&plain, &shadow, &tuned, 1 + seed % 50);
		machine_free(&shadow);
		machine_free(&tuned);
	}
	machine_free(&plain);
	free(packets);
	return 0;
}

union packet {
	struct atomicq_pkt_header header;
	struct atomicq_pkt_image_atomic texel;
	struct atomicq_pkt_scatter scatter;
	struct atomicq_pkt_sourced_scatter sourced;
	struct atomicq_pkt_copy copy;
	struct atomicq_pkt_fill fill;
};

static void make_image(struct rng *rng, struct atomicq_pkt_image *image, u64 width)
{
	*image = (struct atomicq_pkt_image){ ATOMICQ_DIM_2D, 0, { 4, 5 }, { width, 4 * width } };
	if (rng_one_in(rng, 2))
		*image = (struct atomicq_pkt_image){
			ATOMICQ_DIM_CUBE, 0, { 2, 2, 6 }, { 6 * width, 12 * width, width }
		};
}

static void make_scatter(struct rng *rng, struct atomicq_pkt_scatter *s, struct atomicq_pkt_op op)
{
	bool on_image = rng_one_in(rng, 4);
	u64 width = aq_type_size(op.type), row = on_image || rng_one_in(rng, 2) ? 1 : 9;
	const struct atomicq_pkt_array rows = { .stride = row * width, .step = width };

	*s = packet_scatter(op, rng_below(rng, 60 / row), row);
	s->op.mode = rng_below(rng, aq_op_has_exact_mode(op.op, op.type) ? 3 : 2);
	if (on_image) {
		make_image(rng, &s->image, width);
	} else {
		s->target = rows;
		s->rows = rng_below(rng, 9);
	}
	s->target.slot = 1;
	for (unsigned int n = 0; on_image ? s->image.size[n] : n < rng_below(rng, 4) && !n; n++)
		s->index[n] = (struct atomicq_pkt_array){ 2, RNG_PICK(rng, all_index_types),
							  8ULL * n, 8 };
	for (unsigned int n = 0; n < aq_op_operands(op.op) && !rng_one_in(rng, 4); n++) {
		s->operand[n] = rows;
		s->operand[n].slot = 3;
	}
	if (rng_one_in(rng, 3)) {
		s->old = rows;
		s->old.slot = 4;
	}
	if (rng_one_in(rng, 3))
		s->mask = (struct atomicq_pkt_array){ .slot = 2, .stride = 4 };
}

static void add_source(struct rng *rng, struct atomicq_pkt_sourced_scatter *s)
{
	s->scatter.header.size = sizeof(*s);
	s->source = (struct atomicq_pkt_array){ 2, RNG_PICK(rng, all_index_types), 32, 8 };
	s->source_rows = rng_below(rng, 9);
}

static void make_packet(struct rng *rng, union packet *p)
{
	static const u8 sums[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MAD };
	struct atomicq_pkt_op op = { .scope = rng_one_in(rng, 8), .bounds = rng_below(rng, 2) };
	unsigned int kind = rng_one_in(rng, 2) ? ATOMICQ_PKT_SCATTER : rng_between(rng, 1, 5);

	do {
		op.op = rng_one_in(rng, 3) ? RNG_PICK(rng, sums) : rng_below(rng, AQ_NR_OPS);
		op.type = rng_below(rng, AQ_NR_TYPES);
	} while (!aq_op_supports(op.op, op.type));

	memset(p, 0, sizeof(*p));
	if (kind == ATOMICQ_PKT_SCATTER) {
		make_scatter(rng, &p->scatter, op);
		if (p->scatter.operand[0].slot && rng_one_in(rng, 3))
			add_source(rng, &p->sourced);
	} else if (kind == ATOMICQ_PKT_COPY) {
		p->copy = packet_copy(5, 1, 333);
	} else if (kind == ATOMICQ_PKT_FILL) {
		p->fill = packet_fill(4, aq_type_size(op.type), 992);
	} else {
		p->texel.atomic = packet_atomic(op.op, 1, 0, 0);
		p->texel.atomic.op = op;
		make_image(rng, &p->texel.image, aq_type_size(op.type));
		if (kind == ATOMICQ_PKT_IMAGE_ATOMIC)
			p->header = (struct atomicq_pkt_header){ kind, sizeof(p->texel) };
	}
}

/* Nudges one word, or makes it as large as a sum or a product needs to overflow. */
static void bend_word(struct rng *rng, u8 *at)
{
	u64 word, power = 1ULL << rng_below(rng, 64), little = 1ULL << rng_below(rng, 5);

	memcpy(&word, at, sizeof(word));
	word = RNG_PICK(rng, ((const u64[]){ word + little, word - little, 0, power, word + power,
					     0 - power, RNG_PICK(rng, slot_sizes) - little }));
	memcpy(at, &word, sizeof(word));
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	struct rng rng = { seed };
	union packet packet;

	if (size >= 8 && rng_one_in(&rng, 2)) {
		bend_word(&rng, data + 8 * rng_below(&rng, size / 8));
		return size;
	}
	make_packet(&rng, &packet);
	if (rng_one_in(&rng, 2) || packet.header.size > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	if (rng_one_in(&rng, 2) || size + packet.header.size > max_size)
		size = 0;
	memcpy(data + size, &packet, packet.header.size);
	return size + packet.header.size;
}
