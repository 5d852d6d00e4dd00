/* SPDX-License-Identifier: MIT */
/* A device under test, and memory on it that its peer can reach too. Any failure is fatal. */
#ifndef TOOLS_BENCH_SITE_H
#define TOOLS_BENCH_SITE_H

#include "tools/bench/data.h"
#include "tools/bench/peer.h"

struct block {
	struct atomicq_buffer *buffer;
	void *pointer; /* host or CUDA memory; NULL if only commands can reach it */
	uint64_t size;
	bool from_cuda;
	void *cl_mem; /* on opencl */
};

/* A pattern at one count, on the device. */
struct indices {
	struct indices *next;
	const struct pattern *pattern;
	uint64_t count;
	struct block index;
	struct sample sample;
	struct block sample_slots, sample_positions;
};

struct site {
	struct atomicq_device *device;
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	enum atomicq_backend backend;
	bool gpu; /* jobs reach one, in process or through the ring */
	const struct peer_cuda *cuda; /* or NULL */
	const struct peer_opencl *opencl; /* or NULL */
	unsigned int index_size;

	/* Kept from one measurement to the next, since making them takes longer than using them. */
	struct indices *indices;
	struct block table, operand[2], old, readback;
	struct work operands_work;
	uint64_t operands_count;
};

void site_open(struct site *site, const struct atomicq_device_desc *desc, unsigned int index_size);
void site_close(struct site *site);
/* Dies with the peer's message if @ret is an error, and returns it otherwise. */
int site_check(const struct site *site, int ret);

/* Gives @block at least @size bytes of the engine's memory. Its contents may be lost. */
void site_reserve(struct site *site, struct block *block, uint64_t size);
void site_release(struct site *site, struct block *block);
void site_fill(struct site *site, struct block *block, uint64_t size, enum atomicq_type type,
	       struct atomicq_value value);
/* Returns the rows of @block that @index names, in memory to free(). */
void *site_gather(struct site *site, const struct block *block, const struct work *work,
		  const struct block *index, uint64_t count);

const struct indices *site_indices(struct site *site, const struct pattern *pattern,
				   uint64_t count);
void site_load_operands(struct site *site, const struct work *work, uint64_t elements);

#endif /* TOOLS_BENCH_SITE_H */
