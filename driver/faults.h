/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_FAULTS_H
#define ATOMICQ_FAULTS_H

#include <linux/atomic.h>
#include <linux/fault-inject.h>

struct dentry;

/* What can be made to happen to a job on the ring. Of several, the last here wins. */
enum atomicq_fault {
	ATOMICQ_FAULT_NONE,
	ATOMICQ_FAULT_DECLINE,	/* the engine gets an empty job, and its answer reads -ENOMEM */
	ATOMICQ_FAULT_LOSE,	/* the engine is given up as its answer arrives */
	ATOMICQ_FAULT_TIMEOUT,	/* its deadline has passed once it is the oldest in flight */
	ATOMICQ_NR_FAULTS,
};

/**
 * struct atomicq_faults - a device's knobs, by enum atomicq_fault
 * @nth: counts jobs down, and the one that takes it to 0 is hit
 * @attr: for the kernel's fault injection, where it has that
 */
struct atomicq_faults {
	atomic_t nth[ATOMICQ_NR_FAULTS];
#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
	struct fault_attr attr[ATOMICQ_NR_FAULTS];
#endif
};

void atomicq_faults_add_files(struct atomicq_faults *faults, struct dentry *folder);
/* Called once for each job that is sent. */
enum atomicq_fault atomicq_faults_next(struct atomicq_faults *faults);

#endif /* ATOMICQ_FAULTS_H */
