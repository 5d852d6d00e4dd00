/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_SCHED_H
#define ATOMICQ_SCHED_H

#include <linux/types.h>

struct atomicq_job;
struct atomicq_queue;
struct work_struct;

/*
 * Gives a prepared job its fence and its place, or returns -ENOENT if the queue is
 * closed. The caller starts it once it holds no reservation lock.
 */
int atomicq_sched_push(struct atomicq_job *job);
void atomicq_sched_start(struct atomicq_job *job, bool poll);

void atomicq_sched_cancel(struct atomicq_queue *queue);
void atomicq_sched_work(struct work_struct *work);

#endif /* ATOMICQ_SCHED_H */
