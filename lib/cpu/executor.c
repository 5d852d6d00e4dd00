// SPDX-License-Identifier: MIT
/* The cpu executor: finds a job its memory, and takes it through its commands. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "lib/cpu/memory.h"
#include "lib/cpu/strategy.h"
#include "lib/base/mappings.h"
#include "lib/executor.h"

/* More scratch than this is given back when its job ends. */
#define SCRATCH_KEPT (64 << 20)

struct cpu_executor {
	struct aq_executor base;
	bool plain; /* no strategy but the plain executor */
	unsigned int threads;
	void *scratch;
	u64 scratch_size; /* atomic: any thread may ask for it */
};

static struct cpu_executor *to_cpu(struct aq_executor *executor)
{
	return (struct cpu_executor *)executor;
}

static void find_name(char *name, size_t size)
{
	FILE *info = fopen("/proc/cpuinfo", "re");
	struct utsname system;
	char line[256];

	(void)snprintf(name, size, "%s CPU", uname(&system) ? "unknown" : system.machine);
	if (!info)
		return;
	while (fgets(line, sizeof(line), info) && *line != '\n') {
		const char *value = strstr(line, ": ");

		if (value && strstr(line, "model name") == line) {
			(void)snprintf(name, size, "%.*s", (int)strcspn(value + 2, "\n"),
				       value + 2);
			break;
		}
	}
	(void)fclose(info);
}

static bool wants_plain(void)
{
	const char *plain = getenv("ATOMICQ_CPU_PLAIN");

	return plain && strcmp(plain, "1") == 0;
}

static int cpu_open(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		    struct aq_error *error)
{
	struct cpu_executor *cpu = calloc(1, sizeof(*cpu));

	if (!cpu)
		return aq_error_set(error, -ENOMEM, "out of memory");
	cpu->base.ops = &aq_cpu_executor;
	cpu->plain = wants_plain();
	cpu->threads = aq_thread_limit();
	find_name(cpu->base.name, sizeof(cpu->base.name));
	*executor = &cpu->base;
	return 0;
}

static void replace_scratch(struct cpu_executor *cpu, void *scratch, u64 size)
{
	aq_cpu_free(cpu->scratch, cpu->scratch_size);
	cpu->scratch = scratch;
	__atomic_store_n(&cpu->scratch_size, size, __ATOMIC_RELAXED);
}

static void cpu_close(struct aq_executor *executor)
{
	replace_scratch(to_cpu(executor), NULL, 0);
	free(executor);
}

static u64 cpu_scratch_size(struct aq_executor *executor)
{
	return __atomic_load_n(&to_cpu(executor)->scratch_size, __ATOMIC_RELAXED);
}

static int cpu_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		     struct aq_error *error)
{
	*address = aq_address(aq_cpu_alloc(size));
	if (!*address)
		return aq_error_set(error, -ENOMEM, "out of memory for %llu bytes", size);
	return 0;
}

static void cpu_free(struct aq_executor *executor, u64 address, u64 size, bool device)
{
	aq_cpu_free(aq_pointer(address), size);
}

static int cpu_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
		    struct aq_error *error)
{
	slot->base = aq_address(memory);
	slot->memory = AQ_MEM_HOST;
	return aq_mappings_check(memory, slot->size, !slot->read_only, error);
}

static const char *cpu_lacks(struct aq_executor *executor, const struct aq_job *job)
{
	if (job->summary.system_b128 && !aq_have_cas128())
		return "b128 at system scope needs a CPU with a 16-byte compare-and-swap";
	return NULL;
}

static unsigned int run_command(struct aq_exec *exec, unsigned int threads)
{
	unsigned int strategy;
	void *borrowed;
	u64 wanted;

	/* Only scatters want scratch, and a single atomic is so short that asking shows. */
	if (exec->command.kind != ATOMICQ_PKT_SCATTER)
		return aq_cpu_command(exec, threads, NULL);

	wanted = aq_cpu_scratch_wanted(&exec->command, threads);
	borrowed = wanted ? malloc(wanted) : NULL;
	strategy = aq_cpu_command(exec, threads, borrowed);
	free(borrowed);
	return strategy;
}

static int run_commands(struct cpu_executor *cpu, const struct aq_job *job,
			struct aq_results *results, struct aq_error *error)
{
	u64 needed = aq_exec_scratch_size(job);
	struct aq_exec exec;

	if (needed > cpu->scratch_size) {
		void *scratch = aq_cpu_alloc(needed);

		if (!scratch)
			return aq_error_set(error, -ENOMEM,
					    "out of memory for %llu bytes of scratch", needed);
		replace_scratch(cpu, scratch, needed);
	}

	aq_exec_init(&exec, job, cpu->scratch, results->olds);
	results->strategies = cpu->plain;
	if (cpu->plain)
		aq_exec_run(&exec, AQ_NO_BUDGET);
	while (aq_exec_fetch(&exec))
		results->strategies |= 1ULL << run_command(&exec, cpu->threads);
	results->outcome = exec.outcome;

	if (cpu->scratch_size > SCRATCH_KEPT)
		replace_scratch(cpu, NULL, 0);
	return 0;
}

static int run_with_locals(struct cpu_executor *cpu, const struct aq_job *job,
			   struct aq_results *results, struct aq_error *error)
{
	struct aq_job own = *job;
	int err = 0;
	u32 n;

	own.slots = calloc(job->nr_slots, sizeof(*own.slots));
	if (!own.slots)
		return aq_error_set(error, -ENOMEM, "out of memory");

	for (n = 0; n < job->nr_slots && !err; n++) {
		struct aq_slot *slot = &own.slots[n];

		*slot = job->slots[n];
		if (slot->memory == AQ_MEM_LOCAL)
			err = cpu_alloc(&cpu->base, slot->end, true, &slot->base, error);
	}
	if (!err)
		err = run_commands(cpu, &own, results, error);

	while (n--)
		if (own.slots[n].memory == AQ_MEM_LOCAL)
			aq_cpu_free(aq_pointer(own.slots[n].base), own.slots[n].end);
	free(own.slots);
	return err;
}

static int cpu_run(struct aq_executor *executor, const struct aq_job *job,
		   struct aq_results *results, struct aq_error *error)
{
	if (job->summary.memories & AQ_MEM_LOCAL)
		return run_with_locals(to_cpu(executor), job, results, error);
	return run_commands(to_cpu(executor), job, results, error);
}

/* Calls that run side by side may share @bad, as they may on a GPU. */
static void report_bad(struct atomicq_bad_indices *bad, const struct aq_outcome *outcome)
{
	const uint64_t first = ~outcome->first_position;
	uint64_t seen = 0;

	__atomic_fetch_add(&bad->count, outcome->skipped, __ATOMIC_RELAXED);
	while (seen < first &&
	       !__atomic_compare_exchange_n(&bad->first_complement, &seen, first, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

static int cpu_run_raw(struct aq_raw_call *call, struct aq_error *error)
{
	const struct aq_job *job = call->job;
	const char *lacking = cpu_lacks(NULL, job);
	/* Counting the CPUs takes longer than a small scatter does. */
	unsigned int threads = job->summary.work < 2 * AQ_MIN_PER_THREAD ? 1 : aq_thread_limit();
	u64 budget = AQ_NO_BUDGET;
	struct aq_exec exec;

	if (lacking)
		return aq_error_set(error, -EOPNOTSUPP, "%s", lacking);
	aq_exec_init(&exec, job, call->scratch, NULL);
	aq_exec_fetch(&exec);
	call->needed = aq_exec_scratch_size(job);
	if (!call->needed) {
		/* This only buys speed, and how much is wanted depends on the thread's CPUs. */
		const u64 wanted = aq_cpu_scratch_wanted(&exec.command, threads);

		call->needed = !call->scratch || wanted <= call->scratch_size ? wanted : 0;
	}
	if (!call->scratch || call->scratch_size < call->needed)
		return 0;

	if (!wants_plain())
		aq_cpu_command(&exec, threads, call->needed ? call->scratch : NULL);
	else
		while (!aq_exec_command(&exec, &budget))
			continue;
	call->outcome = exec.outcome;
	if (call->bad && exec.outcome.skipped)
		report_bad(call->bad, &exec.outcome);
	return 0;
}

const struct aq_executor_ops aq_cpu_executor = {
	.version = AQ_VERSION,
	.strategies = aq_cpu_strategies,
	.open = cpu_open,
	.close = cpu_close,
	.alloc = cpu_alloc,
	.free = cpu_free,
	.wrap = cpu_wrap,
	.lacks = cpu_lacks,
	.run = cpu_run,
	.run_raw = cpu_run_raw,
	.scratch_size = cpu_scratch_size,
};
