// SPDX-License-Identifier: MIT
/* Finding an executor: the CPU's is built in, and the GPU's is a plug-in. */

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "lib/backend.h"

#define PLUGIN "libatomicq-cuda.so"

/*
 * The one beside this library if there is one, else wherever the loader finds it. A
 * privileged program trusts only the loader: linked statically, our name is its argv[0].
 */
static void *open_plugin(void)
{
	const char *slash;
	char path[PATH_MAX];
	Dl_info self;

	if (!getauxval(AT_SECURE) && dladdr(&aq_cpu_executor, &self) &&
	    (slash = strrchr(self.dli_fname, '/'))) {
		snprintf(path, sizeof(path), "%.*s/" PLUGIN, (int)(slash - self.dli_fname),
			 self.dli_fname);
		if (!access(path, F_OK))
			return dlopen(path, RTLD_NOW | RTLD_NODELETE);
	}
	return dlopen(PLUGIN, RTLD_NOW | RTLD_NODELETE);
}

static int load_plugin(const struct aq_executor_ops **ops)
{
	void *plugin = open_plugin();

	if (!plugin)
		return aq_fail(-ENOENT,
			       "no CUDA plug-in (%s); install it, or build atomicq with nvcc 13",
			       dlerror());
	*ops = dlsym(plugin, "aq_cuda_executor");
	dlclose(plugin); /* it stays mapped, since CUDA cannot be unloaded */
	if (!*ops)
		return aq_fail(-ENOEXEC, PLUGIN " is not atomicq's CUDA plug-in; reinstall it");
	if (strcmp((*ops)->version, AQ_VERSION) != 0)
		return aq_fail(-ENOEXEC,
			       "the CUDA plug-in is version %s but libatomicq is " AQ_VERSION
			       "; install the same version of both",
			       (*ops)->version);
	return 0;
}

int aq_executor_open(const struct atomicq_device_desc *desc, struct aq_executor **executor)
{
	const struct aq_executor_ops *ops = &aq_cpu_executor;
	int ret = desc->backend == ATOMICQ_BACKEND_CUDA ? load_plugin(&ops) : 0;

	return ret ?: ops->open(desc, executor, aq_thread_error());
}
