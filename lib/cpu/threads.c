// SPDX-License-Identifier: MIT
/* Threads last for one scatter, so that there is no pool to idle, or to lose in a fork(). */
#include <sched.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/cpu/strategy.h"

unsigned int aq_thread_limit(void)
{
	const char *text = getenv("ATOMICQ_CPU_THREADS");
	unsigned long limit = text ? strtoul(text, NULL, 10) : 0;
	cpu_set_t cpus;

	/* It fails only where the CPUs are too many for the set. */
	if (!limit)
		limit = sched_getaffinity(0, sizeof(cpus), &cpus) ? AQ_MAX_THREADS :
								    CPU_COUNT(&cpus);
	return aq_min(limit, AQ_MAX_THREADS);
}

void aq_task_cut(const struct aq_task *task, struct aq_task *part, u64 start, u64 count)
{
	*part = *task;
	part->start = start;
	part->misses = (struct aq_misses){ 0 };
	aq_scatter_cut(&part->scatter, start, count);
	part->own_start += part->scatter.target - task->scatter.target;
}

void aq_task_slice(const struct aq_task *task, struct aq_task *parts, unsigned int count)
{
	for (unsigned int n = 0; n < count; n++) {
		u64 start = task->scatter.count * n / count;

		aq_task_cut(task, &parts[n], start, task->scatter.count * (n + 1) / count - start);
		parts[n].number = n;
	}
}

static void *run_part(void *arg)
{
	struct aq_task *part = arg;

	part->serial(part);
	return NULL;
}

void aq_task_fork(struct aq_task *task, struct aq_task *parts, unsigned int count)
{
	pthread_t threads[AQ_MAX_THREADS];
	bool started[AQ_MAX_THREADS] = { false };

	for (unsigned int n = 1; n < count; n++)
		started[n] = !aq_thread_create(&threads[n], run_part, &parts[n]);

	for (unsigned int n = 0; n < count; n++) {
		if (started[n])
			pthread_join(threads[n], NULL);
		else
			run_part(&parts[n]);
		aq_misses_add(&task->misses, parts[n].start + parts[n].misses.first,
			      parts[n].misses.count);
	}
}
