// SPDX-License-Identifier: GPL-2.0-only
/*
 * Knobs that make the fallback testable with no process to kill. Distributions'
 * kernels lack fault injection, so the countdowns do without it.
 */

#include <linux/debugfs.h>

#include "faults.h"

static const struct {
	const char *nth;
	const char *attr;
} atomicq_fault_names[] = {
	[ATOMICQ_FAULT_DECLINE]	= { "decline_nth", "fail_decline" },
	[ATOMICQ_FAULT_LOSE]	= { "lose_nth", "fail_lose" },
	[ATOMICQ_FAULT_TIMEOUT]	= { "timeout_nth", "fail_timeout" },
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static void atomicq_faults_add_attr(struct atomicq_faults *faults, int fault, struct dentry *folder)
{
	struct fault_attr *attr = &faults->attr[fault];

	*attr = (struct fault_attr)FAULT_ATTR_INITIALIZER;
	attr->verbose = 0;
	fault_create_debugfs_attr(atomicq_fault_names[fault].attr, folder, attr);
}

/* A submitter's /proc/PID/fail-nth would otherwise hit these too, though they are off. */
static bool atomicq_faults_draw(struct atomicq_faults *faults, int fault)
{
	return READ_ONCE(faults->attr[fault].probability) && should_fail(&faults->attr[fault], 1);
}
#else
static void atomicq_faults_add_attr(struct atomicq_faults *faults, int fault, struct dentry *folder)
{
}

static bool atomicq_faults_draw(struct atomicq_faults *faults, int fault)
{
	return false;
}
#endif

static int atomicq_nth_get(void *nth, u64 *value)
{
	*value = atomic_read(nth);
	return 0;
}

static int atomicq_nth_set(void *nth, u64 value)
{
	if (value > INT_MAX)
		return -EINVAL;
	atomic_set(nth, value);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(atomicq_nth_fops, atomicq_nth_get, atomicq_nth_set, "%llu\n");

void atomicq_faults_add_files(struct atomicq_faults *faults, struct dentry *folder)
{
	int fault;

	for (fault = ATOMICQ_FAULT_DECLINE; fault < ATOMICQ_NR_FAULTS; fault++) {
		debugfs_create_file_unsafe(atomicq_fault_names[fault].nth, 0600, folder,
					   &faults->nth[fault], &atomicq_nth_fops);
		atomicq_faults_add_attr(faults, fault, folder);
	}
}

enum atomicq_fault atomicq_faults_next(struct atomicq_faults *faults)
{
	enum atomicq_fault fault, hit = ATOMICQ_FAULT_NONE;

	for (fault = ATOMICQ_FAULT_DECLINE; fault < ATOMICQ_NR_FAULTS; fault++)
		if (!atomic_dec_if_positive(&faults->nth[fault]) || atomicq_faults_draw(faults, fault))
			hit = fault;
	return hit;
}
