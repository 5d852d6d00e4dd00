// SPDX-License-Identifier: MIT
/* Finding the module's device node, and talking to it. */

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#include <atomicq.h>

#include "lib/base/error.h"
#include "lib/base/node.h"

/* Returns -ENODEV, with no message, for another node or another driver's. */
static int check_node(int fd, uint64_t number)
{
	/* The module of 1.0 has only node 0, and refuses the question. */
	struct drm_atomicq_get_param get = { .param = ATOMICQ_PARAM_NODE };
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
	if (ret)
		return ret;
	drmIoctl(fd, DRM_IOCTL_ATOMICQ_GET_PARAM, &get);
	return get.value == number ? 0 : -ENODEV;
}

/* Tells without opening @node, which would wake its GPU. Without sysfs it cannot tell. */
static bool is_another(const char *node, uint64_t number)
{
	char link[64], name[32] = DRM_ATOMICQ_NAME, device[PATH_MAX];
	struct stat status;

	if (stat(node, &status))
		return false;
	if (number)
		snprintf(name, sizeof(name), DRM_ATOMICQ_NAME ".%" PRIu64, number);
	snprintf(link, sizeof(link), "/sys/dev/char/%u:%u/device", major(status.st_rdev),
		 minor(status.st_rdev));
	return realpath(link, device) && strcmp(strrchr(device, '/') + 1, name) != 0;
}

/* libdrm lists no accel nodes, so look through both folders here. */
static int scan_nodes(uint64_t number, char *path, size_t size)
{
	int ret = -ENODEV;
	glob_t nodes = {};

	glob("/dev/{accel/accel,dri/renderD}[0-9]*", GLOB_BRACE, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		int fd, verdict;

		if (is_another(nodes.gl_pathv[i], number))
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

		verdict = check_node(fd, number);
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

static int choose_number(uint64_t node, uint64_t *number)
{
	const char *text = node ? NULL : secure_getenv("ATOMICQ_NODE");

	*number = node & ~ATOMICQ_ZERO;
	if (!text || !*text)
		return 0;
	if (text[strspn(text, "0123456789")])
		return aq_fail(-EINVAL, "ATOMICQ_NODE is a number, not '%s'", text);
	*number = strtoull(text, NULL, 10);
	return 0;
}

int aq_node_open(uint64_t node, char *path, size_t size)
{
	uint64_t number;
	int ret = choose_number(node, &number);

	if (ret)
		return ret;
	if (access("/sys/module/" DRM_ATOMICQ_NAME, F_OK) && !access("/sys/module", F_OK))
		return aq_fail(-ENODEV, "the atomicq module is not loaded; run `modprobe atomicq`, "
					"or `make load` in a checkout");
	ret = scan_nodes(number, path, size);
	if (ret == -ENODEV && number)
		return aq_fail(ret,
			       "atomicq has no node %" PRIu64 " here; its module parameter `nodes` "
			       "says how many it makes, numbered from 0",
			       number);
	if (ret == -ENODEV)
		return aq_fail(ret, "no node in /dev/accel or /dev/dri is atomicq's; "
				    "load the module, and in a container pass its node in, "
				    "with its number in ATOMICQ_NODE");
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
