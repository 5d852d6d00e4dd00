// SPDX-License-Identifier: MIT
/* Finding the module's device node, and talking to it. */

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#include "lib/base/error.h"
#include "lib/base/node.h"

/* Returns -ENODEV, with no message, for another driver's node. */
static int check_driver(int fd)
{
	drmVersionPtr version = drmGetVersion(fd);
	int ret = 0;

	if (!version || strcmp(version->name, DRM_ATOMICQ_NAME) != 0)
		ret = -ENODEV;
	else if (version->version_major != DRM_ATOMICQ_MAJOR)
		ret = aq_fail(-EPROTO,
			      "the atomicq module has interface version %d but libatomicq has %d; "
			      "install the same release of both",
			      version->version_major, DRM_ATOMICQ_MAJOR);
	drmFreeVersion(version);
	return ret;
}

/* Tells without opening @node, which would wake its GPU. Without sysfs it cannot tell. */
static bool is_another_drivers(const char *node)
{
	char link[64], device[PATH_MAX];
	struct stat status;

	if (stat(node, &status))
		return false;
	snprintf(link, sizeof(link), "/sys/dev/char/%u:%u/device", major(status.st_rdev),
		 minor(status.st_rdev));
	return realpath(link, device) && strcmp(strrchr(device, '/') + 1, DRM_ATOMICQ_NAME) != 0;
}

/* libdrm lists no accel nodes, so look through both folders here. */
static int scan_nodes(char *path, size_t size)
{
	int ret = -ENODEV;
	glob_t nodes = {};

	glob("/dev/{accel/accel,dri/renderD}[0-9]*", GLOB_BRACE, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		int fd, verdict;

		if (is_another_drivers(nodes.gl_pathv[i]))
			continue;
		fd = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);
		if (fd < 0 && (errno == EACCES || errno == EPERM))
			ret = aq_fail(-EACCES,
				      "no permission to open %s; join the group that owns it "
				      "(usually render), or run as root",
				      nodes.gl_pathv[i]);
		else if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
			ret = aq_fail_errno(nodes.gl_pathv[i]);
		if (fd < 0)
			continue;

		verdict = check_driver(fd);
		if (verdict)
			close(fd);
		if (verdict != -ENODEV) {
			snprintf(path, size, "%s", nodes.gl_pathv[i]);
			ret = verdict ?: fd;
			break;
		}
	}
	globfree(&nodes);
	return ret;
}

int aq_node_open(char *path, size_t size)
{
	int ret;

	if (access("/sys/module/" DRM_ATOMICQ_NAME, F_OK) && !access("/sys/module", F_OK))
		return aq_fail(-ENODEV, "the atomicq module is not loaded; run `modprobe atomicq`, "
					"or `make load` in a checkout");
	ret = scan_nodes(path, size);
	if (ret == -ENODEV)
		return aq_fail(ret, "no node in /dev/accel or /dev/dri is atomicq's; "
				    "load the module, and in a container pass its node in");
	return ret;
}

int aq_node_ioctl(int fd, unsigned long request, void *argument,
		  const struct drm_atomicq_refusal *refusal)
{
	if (!drmIoctl(fd, request, argument))
		return 0;
	if (!refusal->cause[0])
		return aq_fail_errno("the module refused");
	if (refusal->command == DRM_ATOMICQ_NO_COMMAND)
		return aq_fail(-errno, "%s", refusal->cause);
	return aq_fail(-errno, "command %u: %s", refusal->command, refusal->cause);
}
