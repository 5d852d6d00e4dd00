// SPDX-License-Identifier: MIT
/* The messages to QEMU are those of its docs/specs/ivshmem-spec. */

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomicq/ring.h>

#include "lib/base/error.h"
#include "lib/base/util.h"
#include "lib/ring/doorbell.h"

#define IVSHMEM_VERSION 0
#define IVSHMEM_MEMORY (-1)
#define GUEST_PEER (ATOMICQ_RING_IVSHMEM_PEER + 1)

static int open_eventfd(int *fd)
{
	*fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *fd < 0 ? aq_fail_errno("cannot make an eventfd") : 0;
}

static void drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int aq_doorbell_open(struct aq_doorbell *doorbell)
{
	*doorbell = (struct aq_doorbell){ .guest = -1, .memory = -1, .listener = -1, .qemu = -1 };
	return open_eventfd(&doorbell->own);
}

/*
 * Whether a killed engine left it. The probe is of another socket type,
 * so that a live engine refuses it in another way, and never sees it.
 */
static bool is_stale(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct stat status;
	bool stale;

	stale = probe >= 0 && !lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode) &&
		connect(probe, (const void *)address, sizeof(*address)) && errno == ECONNREFUSED;
	drop(&probe);
	return stale;
}

int aq_doorbell_listen(struct aq_doorbell *doorbell, const char *path, int fd)
{
	struct sockaddr_un *address = &doorbell->address;
	char again[32];
	int ret;

	if (!*path || strlen(path) >= sizeof(address->sun_path))
		return aq_fail(-EINVAL, "a socket's path must have 1 to %zu bytes",
			       sizeof(address->sun_path) - 1);
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path));

	/* Not a copy of @fd, with which QEMU would hold its lock against the next engine. */
	snprintf(again, sizeof(again), "/proc/self/fd/%d", fd);
	doorbell->memory = open(again, O_RDWR | O_CLOEXEC);
	if (doorbell->memory < 0)
		return aq_fail_errno(again);
	ret = open_eventfd(&doorbell->guest);
	if (ret)
		return ret;

	if (is_stale(address))
		unlink(path);
	/* Whoever connects gets the aperture, so the socket is as private as a new file. */
	doorbell->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (doorbell->listener < 0 || fchmod(doorbell->listener, 0600) ||
	    bind(doorbell->listener, (const void *)address, sizeof(*address))) {
		ret = aq_fail_errno(path);
		drop(&doorbell->listener);
		return ret;
	}
	return listen(doorbell->listener, 1) ? aq_fail_errno(path) : 0;
}

void aq_doorbell_close(struct aq_doorbell *doorbell)
{
	if (doorbell->listener >= 0)
		unlink(doorbell->address.sun_path);
	drop(&doorbell->listener);
	drop(&doorbell->qemu);
	drop(&doorbell->memory);
	drop(&doorbell->guest);
	drop(&doorbell->own);
}

bool aq_doorbell_wait(struct aq_doorbell *doorbell, s64 ns)
{
	struct pollfd fds[] = { { doorbell->own, POLLIN, 0 }, { doorbell->listener, POLLIN, 0 } };
	struct timespec timeout = { ns / AQ_NS_PER_S, ns % AQ_NS_PER_S };
	eventfd_t count;

	if (ppoll(fds, AQ_COUNT(fds), &timeout, NULL) <= 0)
		return false;
	if (fds[0].revents)
		eventfd_read(doorbell->own, &count);
	return fds[1].revents;
}

/* A message is a little-endian number, with a descriptor unless @fd is -1. */
static bool send_message(int qemu, s64 number, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {};
	struct iovec data = { &number, sizeof(number) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	struct cmsghdr *rights = (struct cmsghdr *)control;

	if (fd >= 0) {
		rights->cmsg_len = CMSG_LEN(sizeof(fd));
		rights->cmsg_level = SOL_SOCKET;
		rights->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(qemu, &message, MSG_NOSIGNAL) == sizeof(number);
}

static bool is_connected(int qemu)
{
	struct pollfd hangup = { .fd = qemu };

	return qemu >= 0 && poll(&hangup, 1, 0) <= 0;
}

bool aq_doorbell_accept(struct aq_doorbell *doorbell)
{
	int qemu = accept4(doorbell->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (qemu < 0 || is_connected(doorbell->qemu) || !send_message(qemu, IVSHMEM_VERSION, -1) ||
	    !send_message(qemu, GUEST_PEER, -1) ||
	    !send_message(qemu, IVSHMEM_MEMORY, doorbell->memory) ||
	    !send_message(qemu, ATOMICQ_RING_IVSHMEM_PEER, doorbell->own) ||
	    !send_message(qemu, GUEST_PEER, doorbell->guest)) {
		drop(&qemu);
		return false;
	}
	drop(&doorbell->qemu);
	doorbell->qemu = qemu;
	return true;
}

void aq_doorbell_ring(int eventfd)
{
	AQ_DEFER_CANCEL;
	int saved = errno;

	eventfd_write(eventfd, 1);
	errno = saved;
}
