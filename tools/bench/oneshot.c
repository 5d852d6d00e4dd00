// SPDX-License-Identifier: MIT
/* What a small atomicq_scatter_raw() costs its caller. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/bench/bench.h"

#define ELEMENTS 16
/* Few enough that a stream's queue of launches never fills. */
#define CALLS 200
#define ROUNDS 51
#define MAPPINGS 50000

#define CPU_TARGET_US 1
#define GPU_OVERHEAD_US 2

/* Adds 1 to each of the first ELEMENTS words of the site's table. */
struct small_call {
	struct site *site;
	struct atomicq_raw_scatter scatter;
	size_t scratch_size;
};

static void prepare(struct small_call *call, struct site *site)
{
	uint32_t indices[ELEMENTS];

	for (int i = 0; i < ELEMENTS; i++)
		indices[i] = i * 7 % ELEMENTS;
	site_reserve(site, &site->old, sizeof(indices));
	cli_check(atomicq_buffer_write(site->old.buffer, 0, indices, sizeof(indices)));
	site_reserve(site, &site->table, sizeof(indices));
	site_fill(site, &site->table, sizeof(indices), ATOMICQ_U32, (struct atomicq_value){ 0 });

	call->site = site;
	call->scatter = (struct atomicq_raw_scatter){
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.mode = ATOMICQ_MODE_UNORDERED,
		.count = ELEMENTS,
		.target = { site->table.pointer },
		.rows = ELEMENTS,
		.index = { { site->old.pointer } },
		.constant = { { 1 } },
	};
	cli_check(atomicq_scatter_raw(&call->scatter, site->backend, NULL, NULL,
				      &call->scratch_size));
	site_reserve(site, &site->readback, call->scratch_size);
}

/* Microseconds for each call. With @bare, the calls are launches of a trivial kernel. */
static double time_round(struct small_call *call, bool bare)
{
	struct site *site = call->site;
	double seconds = cli_now();

	for (int i = 0; i < CALLS; i++) {
		if (bare)
			site_check(site, site->cuda->launch_increment(site->readback.pointer));
		else
			cli_check(atomicq_scatter_raw(&call->scatter, site->backend, NULL,
						      site->readback.pointer, &call->scratch_size));
	}
	seconds = cli_now() - seconds;
	if (site->cuda)
		site_check(site, site->cuda->synchronize_device());
	return seconds / CALLS * 1e6;
}

static void measure(struct bench *bench, const char *variant)
{
	struct result result = { "one-shot", "", "us", true, ELEMENTS };
	double ours[ROUNDS], bare[ROUNDS];
	struct site *site = &bench->site;
	uint32_t sums[ELEMENTS];
	struct small_call call;

	snprintf(result.variant, sizeof(result.variant), "%s", variant);
	prepare(&call, site);
	for (int i = 0; i < ROUNDS; i++) {
		ours[i] = time_round(&call, false);
		bare[i] = site->cuda ? time_round(&call, true) : 0;
	}
	result.value = bench_quantile(ours, ROUNDS, 0.5);
	result.target_value = CPU_TARGET_US;
	if (site->cuda) {
		result.peer = "launch";
		result.peer_count = ELEMENTS;
		result.peer_value = bench_quantile(bare, ROUNDS, 0.5);
		result.target_value = result.peer_value + GPU_OVERHEAD_US;
	}
	cli_check(atomicq_buffer_read(site->table.buffer, 0, sums, sizeof(sums)));
	for (int i = 0; i < ELEMENTS; i++)
		result.wrong |= sums[i] != ROUNDS * CALLS;
	results_add(bench, &result);
}

void suite_oneshot(struct bench *bench)
{
	const size_t page = getpagesize();
	char *pages;

	if (bench->site.backend != ATOMICQ_BACKEND_CPU && !bench->site.cuda)
		return;
	measure(bench, "call");

	/* Neighbours with different rights cannot merge into one mapping. */
	pages = mmap(NULL, MAPPINGS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < MAPPINGS; i += 2) {
		if (pages == MAP_FAILED || mprotect(pages + i * page, page, PROT_READ))
			cli_die("cannot make %d mappings: %m", MAPPINGS);
	}
	measure(bench, "many-maps");
	munmap(pages, MAPPINGS * page);
}
