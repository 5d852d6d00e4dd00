// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "lib/base/plugin.h"

/* A GPU's runtime cannot be unloaded. */
#define FLAGS (RTLD_NOW | RTLD_NODELETE)

/*
 * The one beside this library if there is one, else wherever the loader finds it. A
 * privileged program trusts only the loader: linked statically, our name is its argv[0].
 */
static void *open_plugin(const char *file)
{
	static const char anchor;
	char path[PATH_MAX];
	const char *slash;
	Dl_info self;

	if (!getauxval(AT_SECURE) && dladdr(&anchor, &self) &&
	    (slash = strrchr(self.dli_fname, '/'))) {
		snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - self.dli_fname),
			 self.dli_fname, file);
		if (!access(path, F_OK))
			return dlopen(path, FLAGS);
	}
	return dlopen(file, FLAGS);
}

const void *aq_plugin_symbol(const char *file, const char *symbol, const char **cause)
{
	void *plugin = open_plugin(file), *found;

	*cause = plugin ? NULL : dlerror();
	if (!plugin)
		return NULL;
	found = dlsym(plugin, symbol);
	dlclose(plugin);
	return found;
}
