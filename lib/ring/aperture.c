// SPDX-License-Identifier: MIT

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/compat.h"
#include "lib/base/node.h"
#include "lib/ring/aperture.h"
#include "lib/ring/engine.h"

#define DEFAULT_SIZE (256 << 20)
#define PREDECESSOR_TIMEOUT_MS 10000
#define PREDECESSOR_GRACE_MS 2000

/* A PCI BAR's size is a power of two. */
static int check_size(u64 size)
{
	if (size < AQ_APERTURE_MIN_SIZE || size & (size - 1) || size > SSIZE_MAX)
		return aq_fail(-EINVAL,
			       "an aperture's size must be a power of two from %d up, not %llu",
			       AQ_APERTURE_MIN_SIZE, size);
	return 0;
}

static int map(struct aq_aperture *aperture, int flags, int fd)
{
	void *memory = mmap(NULL, aperture->size, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED)
		return aq_fail_errno("cannot map the aperture");
	aperture->memory = memory;
	return 0;
}

/* The inode of its pid namespace, or 0 without /proc, above its pid. */
u64 aq_aperture_owner(void)
{
	struct stat namespace = {};

	stat("/proc/self/ns/pid", &namespace);
	return (u64) namespace.st_ino << 32 | (u32)getpid();
}

/*
 * A killed engine's lock can go before its GPU context does, and until then the
 * GPU may still write to the heap. The process ends only after both. The wait is
 * bounded because a guest can put any number there.
 */
static void outlive_predecessor(const struct atomicq_ring_header *header)
{
	u64 owner = header->engine.owner, self = aq_aperture_owner();
	struct pollfd process = { .events = POLLIN };

	if (!header->engine.generation || !(header->layout.caps & ATOMICQ_RING_CAP_GPU))
		return;
	/* A process of another namespace cannot be watched. A new one can reuse both numbers. */
	if ((owner >> 32 && owner >> 32 != self >> 32) || (u32)owner == (u32)self) {
		aq_sleep(PREDECESSOR_GRACE_MS * AQ_NS_PER_MS);
		return;
	}
	process.fd = (int)syscall(SYS_pidfd_open, (pid_t)owner, 0);
	if (process.fd < 0)
		return;
	while (poll(&process, 1, PREDECESSOR_TIMEOUT_MS) < 0 && errno == EINTR)
		;
	close(process.fd);
}

/* Returns 1 if the file holds nothing but zeroes, 0 if it holds more, or -1 and errno. */
static int is_blank(int fd)
{
	static const char zeroes[16 << 10];
	char block[sizeof(zeroes)];

	for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += sizeof(block)) {
		ssize_t got = pread(fd, block, sizeof(block), at);

		if (got < 0)
			return -1;
		if (memcmp(block, zeroes, got) != 0)
			return 0;
	}
	return errno == ENXIO ? 1 : -1;
}

/* Never overwrite a file that is something else. A disk image starts with zeroes too. */
static int check_contents(int fd, const char *file)
{
	struct atomicq_ring_header header = {};
	int blank;

	if (pread(fd, &header, sizeof(header), 0) < 0)
		return aq_fail_errno(file);
	if (header.layout.magic == ATOMICQ_RING_MAGIC) {
		outlive_predecessor(&header);
		return 0;
	}
	blank = is_blank(fd);
	if (blank < 0)
		return aq_fail_errno(file);
	if (!blank)
		return aq_fail(-EEXIST,
			       "%s holds something other than an aperture; name a new file", file);
	return 0;
}

static int open_file(struct aq_aperture *aperture, const char *file, u64 size)
{
	struct stat status;
	int ret;

	/* Under fs.protected_regular, O_CREAT refuses even root a file that QEMU's user owns. */
	aperture->fd = open(file, O_RDWR | O_CLOEXEC | O_NOCTTY);
	if (aperture->fd < 0 && errno == ENOENT)
		aperture->fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
	if (aperture->fd < 0)
		return aq_fail_errno(file);
	if (flock(aperture->fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? aq_fail(-EBUSY, "another engine serves %s", file) :
					      aq_fail_errno(file);
	if (fstat(aperture->fd, &status))
		return aq_fail_errno(file);
	if (!S_ISREG(status.st_mode))
		return aq_fail(-EINVAL, "%s is not a regular file", file);
	ret = check_contents(aperture->fd, file);
	if (ret)
		return ret;

	/* A guest may have the file mapped, so its size is for life. */
	aperture->size = status.st_size ? (u64)status.st_size : size ?: DEFAULT_SIZE;
	if (size && size != aperture->size)
		return aq_fail(-EINVAL, "%s has %llu bytes, and an aperture is never resized", file,
			       aperture->size);
	ret = check_size(aperture->size);
	if (ret)
		return ret;
	/* A full file system should be an error now, and not a SIGBUS in some job. */
	errno = posix_fallocate(aperture->fd, 0, (off_t)aperture->size);
	return errno ? aq_fail_errno(file) : map(aperture, MAP_SHARED, aperture->fd);
}

static int open_module(struct aq_aperture *aperture, u64 node, u64 size)
{
	char path[PATH_MAX];

	aperture->size = size ?: DEFAULT_SIZE;
	aperture->fd = aq_node_open(node, path, sizeof(path));
	return aperture->fd < 0 ? aperture->fd : map(aperture, MAP_SHARED | MAP_ANONYMOUS, -1);
}

int aq_aperture_open(struct aq_aperture *aperture, const struct atomicq_server_desc *desc)
{
	int ret = desc->size ? check_size(desc->size) : 0;

	*aperture = (struct aq_aperture){ .fd = -1 };
	if (!ret)
		ret = desc->file ? open_file(aperture, desc->file, desc->size) :
				   open_module(aperture, desc->node, desc->size);
	if (ret)
		aq_aperture_close(aperture);
	return ret;
}

int aq_aperture_lend(struct aq_aperture *aperture, int doorbell)
{
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_aperture_lend lend = {
		.address = aq_address(aperture->memory),
		.size = aperture->size,
		.flags = DRM_ATOMICQ_LEND_DOORBELL,
		.doorbell = doorbell,
		.refusal = aq_address(&refusal),
	};
	int ret = aq_node_ioctl(aperture->fd, DRM_IOCTL_ATOMICQ_APERTURE_LEND, &lend, &refusal);

	/* The module of 1.0 has no doorbell. */
	if (ret == -EINVAL) {
		lend.flags = 0;
		lend.pad = 0;
		ret = aq_node_ioctl(aperture->fd, DRM_IOCTL_ATOMICQ_APERTURE_LEND, &lend, &refusal);
	}
	if (ret == -EPERM || ret == -EACCES)
		return aq_fail(ret, "no permission to attach an engine, which needs CAP_SYS_ADMIN; "
				    "run as root");
	return ret;
}

void aq_aperture_notify(struct aq_aperture *aperture)
{
	struct drm_atomicq_aperture_notify notify = {};

	ioctl(aperture->fd, DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY, &notify);
}

void aq_aperture_close(struct aq_aperture *aperture)
{
	if (aperture->memory)
		munmap(aperture->memory, aperture->size);
	if (aperture->fd >= 0)
		close(aperture->fd);
}
