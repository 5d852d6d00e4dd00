// SPDX-License-Identifier: MIT
#include <stdatomic.h>

#include "lib/base/plugin.h"
#include "lib/executors.h"

static const struct aq_executor_entry entries[] = {
	[ATOMICQ_BACKEND_CPU] = {
		.engine = ATOMICQ_ENGINE_CPU,
		.counter = ATOMICQ_PARAM_JOBS_CPU,
		.builtin = &aq_cpu_executor,
	},
	[ATOMICQ_BACKEND_CUDA] = {
		.engine = ATOMICQ_ENGINE_CUDA,
		.counter = ATOMICQ_PARAM_JOBS_CUDA,
		.features = ATOMICQ_FEATURE_GPU | ATOMICQ_FEATURE_STREAMS,
		.title = "CUDA",
		.file = "libatomicq-cuda.so",
		.symbol = "aq_cuda_executor",
		.built_with = "nvcc 12.4 or later",
	},
	[ATOMICQ_BACKEND_OPENCL] = {
		.engine = ATOMICQ_ENGINE_OPENCL,
		.counter = ATOMICQ_PARAM_JOBS_OPENCL,
		.features = ATOMICQ_FEATURE_GPU,
		.title = "OpenCL",
		.file = "libatomicq-opencl.so",
		.symbol = "aq_opencl_executor",
		.built_with = "OpenCL's headers",
	},
};

const struct aq_executor_entry *aq_executor_entry(enum atomicq_backend backend)
{
	return backend < AQ_COUNT(entries) && entries[backend].engine ? &entries[backend] : NULL;
}

bool aq_is_executor_counter(enum atomicq_param param)
{
	for (size_t i = 0; i < AQ_COUNT(entries); i++) {
		if (entries[i].engine && entries[i].counter == param)
			return true;
	}
	return false;
}

static int load(const struct aq_executor_entry *entry, const struct aq_executor_ops **ops)
{
	const char *cause;

	*ops = aq_plugin_symbol(entry->file, entry->symbol, &cause);
	if (cause)
		return aq_fail(-ENOENT, "no %s plug-in (%s); install it, or build atomicq with %s",
			       entry->title, cause, entry->built_with);
	if (!*ops)
		return aq_fail(-ENOEXEC, "%s is not atomicq's %s plug-in; reinstall it",
			       entry->file, entry->title);
	if (strcmp((*ops)->version, AQ_VERSION) != 0)
		return aq_fail(-ENOEXEC,
			       "the %s plug-in is version %s but libatomicq is " AQ_VERSION
			       "; install the same version of both",
			       entry->title, (*ops)->version);
	return 0;
}

int aq_executor_ops(enum atomicq_backend backend, const struct aq_executor_ops **ops)
{
	static const struct aq_executor_ops *_Atomic loaded[AQ_COUNT(entries)];
	int ret;

	*ops = entries[backend].builtin ?: loaded[backend];
	if (*ops)
		return 0;
	ret = load(&entries[backend], ops);
	if (!ret)
		loaded[backend] = *ops;
	return ret;
}

int aq_executor_open(const struct atomicq_device_desc *desc, struct aq_executor **executor)
{
	const struct aq_executor_ops *ops;

	return aq_executor_ops(desc->backend, &ops) ?: ops->open(desc, executor, aq_thread_error());
}
