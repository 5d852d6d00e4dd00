// SPDX-License-Identifier: GPL-2.0-only
/* The engine's doorbell, with the test as QEMU and as the module behind it. */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <kselftest_harness.h>

#include "lib/host.h"
#include "selftests/common/rng.h"

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_SEQ_CST)

struct qemu {
	int socket, memory, engine, own;
};

static struct sockaddr_un address = { AF_UNIX };

static int knock(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	REQUIRE(!connect(fd, (void *)&address, sizeof(address)));
	return fd;
}

/* Returns the descriptor that came with the number, or -1. */
static int receive(int socket, int64_t expected)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	int64_t number;
	struct iovec data = { &number, sizeof(number) };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int fd = -1;

	REQUIRE(recvmsg(socket, &message, 0) == sizeof(number) && number == expected);
	if (message.msg_controllen)
		memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof(fd));
	return fd;
}

static void qemu_start(struct qemu *qemu, struct host *host, uint64_t generation)
{
	struct atomicq_ring_header *header = host->aperture;
	char byte;

	qemu->socket = knock();
	REQUIRE(receive(qemu->socket, 0) < 0 && receive(qemu->socket, 1) < 0);
	qemu->memory = receive(qemu->socket, -1);
	qemu->engine = receive(qemu->socket, ATOMICQ_RING_IVSHMEM_PEER);
	qemu->own = receive(qemu->socket, 1);

	/* A second guest is sent away, by when the engine has finished with the first. */
	REQUIRE(read(knock(), &byte, 1) == 0);
	REQUIRE(LOAD(header->layout.caps) & ATOMICQ_RING_CAP_DOORBELL);
	host_connect(host, generation);
	STORE(header->module.doorbell, generation);
	REQUIRE(!host_alloc(host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
}

FIXTURE(socket)
{
	struct host host;
	struct qemu qemu;
	struct atomicq_ring_header *header;
	struct atomicq_ring_request request;
	char folder[32];
};

FIXTURE_SETUP(socket)
{
	strcpy(self->folder, "/tmp/atomicq.XXXXXX");
	REQUIRE(mkdtemp(self->folder));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/ring", self->folder);
	self->host.socket = address.sun_path;
	host_open(&self->host);
	self->header = self->host.aperture;
	EXPECT_FALSE(LOAD(self->header->layout.caps) & ATOMICQ_RING_CAP_DOORBELL);
	qemu_start(&self->qemu, &self->host, 2000);
	sample_request(&self->request);
}

FIXTURE_TEARDOWN(socket)
{
	host_close(&self->host);
	EXPECT_EQ(0, rmdir(self->folder));
}

static uint64_t times_rung(int eventfd)
{
	eventfd_t count;

	return eventfd_read(eventfd, &count) ? 0 : count;
}

TEST_F(socket, is_private_and_gives_the_aperture)
{
	struct stat given, status;

	ASSERT_EQ(0, stat(address.sun_path, &status));
	EXPECT_EQ(0, status.st_mode & 077);
	ASSERT_EQ(0, stat(self->host.file, &status));
	ASSERT_EQ(0, fstat(self->qemu.memory, &given));
	EXPECT_EQ(status.st_ino, given.st_ino);
}

TEST_F(socket, engine_sleeps_and_takes_a_ring)
{
	struct pollfd unread = { .fd = self->qemu.engine, .events = POLLIN };

	ASSERT_TRUE(eventually(LOAD(self->header->engine.sleeping)));
	guest_send(&self->host.guest, &self->request);
	ASSERT_EQ(0, eventfd_write(self->qemu.engine, 1));
	EXPECT_EQ(0, host_wait(&self->host, NULL));
	EXPECT_TRUE(eventually(!poll(&unread, 1, 0)));
}

TEST_F(socket, engine_rings_once_for_each_sleep)
{
	static const uint64_t sleeping[] = { 0, 7, 7, 0, 8, 9 }, rung[] = { 0, 1, 0, 0, 1, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sleeping); i++) {
		STORE(self->header->module.sleeping, sleeping[i]);
		/* It rings after it answers, so only a second answer shows that it has decided. */
		ASSERT_EQ(0, host_request(&self->host, &self->request));
		ASSERT_EQ(0, host_request(&self->host, &self->request));
		EXPECT_EQ(rung[i], times_rung(self->qemu.own));
	}
}

/* As after a reboot into the module of 1.0, which leaves the new words as it finds them. */
TEST_F(socket, words_of_an_earlier_generation_do_not_count)
{
	host_connect(&self->host, 3000);
	STORE(self->header->module.sleeping, 1);
	ASSERT_EQ(0, host_alloc(&self->host, 1, 8));
	usleep(BRIEF_WAIT_MS * 1000);
	EXPECT_EQ(0, LOAD(self->header->engine.sleeping));
	EXPECT_EQ(0, times_rung(self->qemu.own));
}

TEST_F(socket, garbage_in_the_doorbell_words)
{
	struct rng rng = { test_seed() };

	for (uint32_t i = 0; i < 100; i++) {
		STORE(self->header->module.doorbell, rng_one_in(&rng, 2) ? 2000 : rng_next(&rng));
		STORE(self->header->module.sleeping, rng_next(&rng));
		STORE(self->header->engine.sleeping, rng_next(&rng));
		eventfd_write(self->qemu.engine, rng_next(&rng) >> 1);
		/* A counter that is full must not block the engine. */
		times_rung(self->qemu.own);
		eventfd_write(self->qemu.own, UINT64_MAX - 1);
		usleep(rng_below(&rng, 2000));
		ASSERT_EQ(0, host_request(&self->host, &self->request));
		ASSERT_EQ(5 * i, self->host.olds[1].lo);
	}
}

TEST_F(socket, next_guest_is_served)
{
	close(self->qemu.socket);
	qemu_start(&self->qemu, &self->host, 3000);
	EXPECT_EQ(0, host_request(&self->host, &self->request));
}

TEST_F(socket, sleeping_engine_can_be_cancelled)
{
	void *result;

	ASSERT_TRUE(eventually(LOAD(self->header->engine.sleeping)));
	ASSERT_EQ(0, pthread_cancel(self->host.thread));
	ASSERT_EQ(0, pthread_join(self->host.thread, &result));
	EXPECT_EQ(PTHREAD_CANCELED, result);
	atomicq_server_destroy(self->host.server);
	self->host.server = NULL;
}

/* QEMU still has the file open, and a killed engine would have left its socket. */
TEST_F(socket, next_engine_takes_over)
{
	int stale = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	host_stop_engine(&self->host);
	ASSERT_EQ(0, bind(stale, (void *)&address, sizeof(address)));
	close(stale);
	host_start_engine(&self->host);
	EXPECT_FALSE(LOAD(self->header->layout.caps) & ATOMICQ_RING_CAP_DOORBELL);
}

TEST_F(socket, path_that_is_taken_is_left_alone)
{
	struct atomicq_server_desc desc = { .socket = address.sun_path, .size = HOST_SIZE };
	struct atomicq_server *second;
	char file[64];

	EXPECT_EQ(-EINVAL, atomicq_server_create(self->host.device, &desc, &second));
	snprintf(file, sizeof(file), "%s/second", self->folder);
	desc.file = file;
	EXPECT_EQ(-EADDRINUSE, atomicq_server_create(self->host.device, &desc, &second));
	EXPECT_EQ(0, access(address.sun_path, F_OK));
	desc.socket = file;
	EXPECT_EQ(-EADDRINUSE, atomicq_server_create(self->host.device, &desc, &second));
	EXPECT_EQ(0, unlink(file));
}

TEST_HARNESS_MAIN
