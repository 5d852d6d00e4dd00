// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/site.h"

static const struct peer_cuda *load_cuda_peer(void)
{
	void *library = dlopen(PEER_LIBRARY, RTLD_NOW);
	const struct peer_cuda *peer = library ? dlsym(library, PEER_SYMBOL) : NULL;

	if (!peer)
		cli_warn("no plain CUDA to compare with: %s", dlerror());
	return peer;
}

/* The device has to share the peer's context. */
static void open_opencl_peer(struct site *site, struct atomicq_device_desc desc)
{
	void *library = dlopen(PEER_OPENCL_LIBRARY, RTLD_NOW), *device;

	site->opencl = library ? dlsym(library, PEER_SYMBOL) : NULL;
	if (!site->opencl) {
		cli_warn("no plain OpenCL to compare with: %s", dlerror());
		return;
	}
	cli_check(atomicq_opencl_device(desc.opencl_device, &device, NULL, 0));
	site_check(site, site->opencl->open(device, &desc.opencl_context));
	desc.opencl_device = 0;
	atomicq_device_close(site->device);
	site->device = cli_open(&desc, false);
}

void site_open(struct site *site, const struct atomicq_device_desc *desc, unsigned int index_size)
{
	uint64_t features;

	*site = (struct site){ .device = cli_open(desc, false), .index_size = index_size };
	if (atomicq_device_backend(site->device) == ATOMICQ_BACKEND_OPENCL)
		open_opencl_peer(site, *desc);
	cli_check(atomicq_queue_create(site->device, &site->queue));
	cli_check(atomicq_cmdbuf_create(site->device, &site->cmdbuf));
	cli_check(atomicq_device_query(site->device, ATOMICQ_PARAM_FEATURES, &features));
	site->backend = atomicq_device_backend(site->device);
	site->gpu = (features & ATOMICQ_FEATURE_GPU || site->opencl) &&
		    desc->engine != ATOMICQ_ENGINE_CPU;
	if (site->backend == ATOMICQ_BACKEND_CUDA)
		site->cuda = load_cuda_peer();
}

void site_close(struct site *site)
{
	struct block *blocks[] = { &site->table, &site->operand[0], &site->operand[1], &site->old,
				   &site->readback };
	struct indices *indices;

	atomicq_cmdbuf_destroy(site->cmdbuf);
	atomicq_queue_destroy(site->queue);
	while ((indices = site->indices)) {
		site->indices = indices->next;
		site_release(site, &indices->index);
		site_release(site, &indices->sample_slots);
		site_release(site, &indices->sample_positions);
		sample_free(&indices->sample);
		free(indices);
	}
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		site_release(site, blocks[i]);
	atomicq_device_close(site->device);
}

int site_check(const struct site *site, int ret)
{
	if (ret < 0 && site->opencl)
		cli_die("plain OpenCL: %s", site->opencl->error());
	if (ret < 0)
		cli_die("plain CUDA: %s", site->cuda->error());
	return ret;
}

void site_release(struct site *site, struct block *block)
{
	atomicq_buffer_destroy(block->buffer);
	if (block->from_cuda)
		site_check(site, site->cuda->free(block->pointer));
	if (block->cl_mem)
		site_check(site, site->opencl->free(block->cl_mem));
	*block = (struct block){};
}

static void reserve(struct site *site, struct block *block, uint64_t size, bool on_host)
{
	if (block->size >= size)
		return;
	site_release(site, block);
	block->size = size;
	if (on_host) {
		cli_check(atomicq_buffer_create(site->device, ATOMICQ_MEMORY_HOST, size,
						&block->buffer));
		cli_check(atomicq_buffer_map(block->buffer, &block->pointer));
	} else if (site->cuda) {
		block->from_cuda = true;
		site_check(site, site->cuda->alloc(&block->pointer, size));
		cli_check(atomicq_buffer_wrap(site->device, block->pointer, size, &block->buffer));
	} else if (site->opencl) {
		site_check(site, site->opencl->alloc(&block->cl_mem, size));
		cli_check(atomicq_buffer_wrap_opencl(site->device, block->cl_mem, &block->buffer));
	} else {
		cli_check(atomicq_buffer_create(site->device, ATOMICQ_MEMORY_DEVICE, size,
						&block->buffer));
	}
}

void site_reserve(struct site *site, struct block *block, uint64_t size)
{
	reserve(site, block, size, !site->gpu);
}

static void upload(struct site *site, struct block *block, const void *data, uint64_t size)
{
	site_reserve(site, block, size);
	if (block->from_cuda)
		site_check(site, site->cuda->copy(block->pointer, data, size));
	else
		cli_check(atomicq_buffer_write(block->buffer, 0, data, size));
}

static void run_and_reset(struct site *site)
{
	cli_check(atomicq_queue_run(site->queue, site->cmdbuf, NULL));
	atomicq_cmdbuf_reset(site->cmdbuf);
}

void site_fill(struct site *site, struct block *block, uint64_t size, enum atomicq_type type,
	       struct atomicq_value value)
{
	cli_check(atomicq_cmdbuf_fill(site->cmdbuf, block->buffer, 0, size, type, value));
	run_and_reset(site);
}

void *site_gather(struct site *site, const struct block *block, const struct work *work,
		  const struct block *index, uint64_t count)
{
	uint64_t size = count * work->row * atomicq_type_size(work->type);
	struct atomicq_scatter gather = {
		.op = ATOMICQ_OP_LOAD,
		.type = work->type,
		.count = count,
		.row = work->row,
		.target = { block->buffer },
		.index = { { index->buffer } },
	};
	void *rows = cli_calloc(size, 1);

	site_reserve(site, &site->readback, size);
	gather.old.buffer = site->readback.buffer;
	cli_check(atomicq_cmdbuf_scatter(site->cmdbuf, &gather));
	run_and_reset(site);
	if (site->readback.from_cuda)
		site_check(site, site->cuda->copy(rows, site->readback.pointer, size));
	else
		cli_check(atomicq_buffer_read(site->readback.buffer, 0, rows, size));
	return rows;
}

const struct indices *site_indices(struct site *site, const struct pattern *pattern, uint64_t count)
{
	struct indices *indices;
	void *index;

	for (indices = site->indices; indices; indices = indices->next)
		if (indices->pattern == pattern && indices->count == count)
			return indices;

	indices = cli_calloc(1, sizeof(*indices));
	*indices = (struct indices){ .next = site->indices, .pattern = pattern, .count = count };
	site->indices = indices;

	index = pattern_generate(pattern, count, site->index_size);
	upload(site, &indices->index, index, count * site->index_size);
	sample_choose(&indices->sample, pattern, index, count, site->index_size);
	free(index);
	upload(site, &indices->sample_slots, indices->sample.slots,
	       indices->sample.nr_slots * sizeof(uint32_t));
	upload(site, &indices->sample_positions, indices->sample.positions,
	       indices->sample.nr_positions * sizeof(uint32_t));
	return indices;
}

void site_load_operands(struct site *site, const struct work *work, uint64_t elements)
{
	const struct work *loaded = &site->operands_work;

	/* An operand depends on its position alone, so a longer array will do. */
	if (site->operands_count >= elements && loaded->type == work->type &&
	    work_values(loaded) == work_values(work) &&
	    work_operands(loaded) >= work_operands(work))
		return;

	for (int n = 0; n < work_operands(work); n++) {
		void *operands = operands_generate(work, n, elements);

		upload(site, &site->operand[n], operands, elements * atomicq_type_size(work->type));
		free(operands);
	}
	site->operands_work = *work;
	site->operands_count = elements;
}
