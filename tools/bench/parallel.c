// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sched.h>

#include "tools/bench/data.h"

#define MAX_THREADS 32

struct loop {
	uint64_t next, count, piece;
	void (*body)(void *context, uint64_t first, uint64_t end);
	void *context;
};

static void *take_pieces(void *argument)
{
	struct loop *loop = argument;
	uint64_t first;

	while ((first = __atomic_fetch_add(&loop->next, loop->piece, __ATOMIC_RELAXED)) <
	       loop->count)
		loop->body(loop->context, first,
			   first + loop->piece < loop->count ? first + loop->piece : loop->count);
	return NULL;
}

void parallel_for(uint64_t count, uint64_t piece,
		  void (*body)(void *context, uint64_t first, uint64_t end), void *context)
{
	struct loop loop = { .count = count, .piece = piece, .body = body, .context = context };
	pthread_t threads[MAX_THREADS];
	int cores = 1, started = 0;
	cpu_set_t allowed;

	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		cores = CPU_COUNT(&allowed);
	while (started + 1 < cores && started < MAX_THREADS && (started + 1) * piece < count &&
	       !pthread_create(&threads[started], NULL, take_pieces, &loop))
		started++;
	take_pieces(&loop);
	while (started--)
		pthread_join(threads[started], NULL);
}
