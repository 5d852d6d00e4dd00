/* SPDX-License-Identifier: MIT */
/* The executors that exist. Each stands behind the in-process backend of its name. */
#ifndef AQ_EXECUTORS_H
#define AQ_EXECUTORS_H

#include "lib/executor.h"

/**
 * struct aq_executor_entry - what is known of an executor before it is loaded
 * @engine: what its jobs report, and what a caller demands to get it
 * @counter: the parameter that counts those jobs
 * @features: the ATOMICQ_FEATURE_* that it adds to an in-process backend's
 * @builtin: its ops, unless it is a plug-in
 * @title: a plug-in's name in messages
 * @file: its file
 * @symbol: its ops there
 * @built_with: what a build needs in order to make it
 */
struct aq_executor_entry {
	enum atomicq_engine engine;
	enum atomicq_param counter;
	u32 features;
	const struct aq_executor_ops *builtin;
	const char *title, *file, *symbol, *built_with;
};

/* NULL for a backend that does not run in process. */
const struct aq_executor_entry *aq_executor_entry(enum atomicq_backend backend);
bool aq_is_executor_counter(enum atomicq_param param);

/* These take an in-process backend, and set the thread's error message. */
int aq_executor_ops(enum atomicq_backend backend, const struct aq_executor_ops **ops);
int aq_executor_open(const struct atomicq_device_desc *desc, struct aq_executor **executor);

#endif /* AQ_EXECUTORS_H */
