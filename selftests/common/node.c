// SPDX-License-Identifier: GPL-2.0-only
#include "node.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/ioctl.h>

#include "test.h"

int try_ioctl(int fd, unsigned long request, void *argument)
{
	return ioctl(fd, request, argument) ? -errno : 0;
}

static bool has_driver(int fd, const char *wanted)
{
	char name[32] = "";
	struct drm_version version = { .name_len = sizeof(name) - 1, .name = name };

	return !try_ioctl(fd, DRM_IOCTL_VERSION, &version) && !strcmp(name, wanted);
}

int try_open_driver(const char *name)
{
	int found = -ENODEV;
	glob_t nodes;

	if (glob("/dev/{accel/accel,dri/card,dri/renderD}*", GLOB_BRACE, NULL, &nodes))
		return found;
	for (size_t i = 0; i < nodes.gl_pathc && found < 0; i++) {
		int fd = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);

		if (fd < 0)
			found = -errno;
		else if (has_driver(fd, name))
			found = fd;
		else
			close(fd);
	}
	globfree(&nodes);
	return found;
}

int try_open_device(void)
{
	return try_open_driver(DRM_ATOMICQ_NAME);
}

uint64_t node_param(int fd, enum atomicq_param param)
{
	struct drm_atomicq_get_param args = { .param = param };

	REQUIRE(!try_ioctl(fd, DRM_IOCTL_ATOMICQ_GET_PARAM, &args));
	return args.value;
}
