// SPDX-License-Identifier: MIT
/*
 * Several processes count into one table. The parent hands it out as a dma-buf.
 * Each worker submits its job, and sends back the job's fence as a sync_file; the
 * parent's own job waits for those, and then adds the table up.
 *
 * It needs the kernel module.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"

#define WORKERS 4
#define BINS 64
#define SAMPLES 10000

static const struct atomicq_device_desc can_share = { .needs = ATOMICQ_FEATURE_SHARE };

/* One byte, and a file descriptor with it. */
struct parcel {
	char byte;
	struct iovec iov;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message;
};

static void parcel_init(struct parcel *parcel)
{
	memset(parcel, 0, sizeof(*parcel));
	parcel->iov = (struct iovec){ &parcel->byte, 1 };
	parcel->message.msg_iov = &parcel->iov;
	parcel->message.msg_iovlen = 1;
	parcel->message.msg_control = parcel->control;
	parcel->message.msg_controllen = sizeof(parcel->control);
}

/* Closes `fd`. */
static void send_fd(int socket, int fd)
{
	struct cmsghdr *header;
	struct parcel parcel;

	parcel_init(&parcel);
	header = CMSG_FIRSTHDR(&parcel.message);
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	if (sendmsg(socket, &parcel.message, MSG_NOSIGNAL) != 1)
		err(1, "cannot send a file descriptor");
	close(fd);
}

static int receive_fd(int socket)
{
	struct parcel parcel;
	int fd;

	parcel_init(&parcel);
	if (recvmsg(socket, &parcel.message, 0) != 1 || !CMSG_FIRSTHDR(&parcel.message))
		errx(1, "the other process sent no file descriptor");
	memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof(fd));
	return fd;
}

static void draw_samples(int worker, uint32_t *samples)
{
	uint64_t state = worker;

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = next_random(&state) % BINS;
}

/* Runs `scatter` after the fences, and returns a sync_file that signals when it has ended. */
static int start(struct atomicq_device *device, struct atomicq_queue *queue,
		 const struct atomicq_scatter *scatter, const int *fences, size_t nr_fences)
{
	const struct atomicq_submit submit = { .fences = fences, .nr_fences = nr_fences };
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_job *job;
	int fence;

	check(atomicq_cmdbuf_create(device, &cmdbuf));
	check(atomicq_cmdbuf_scatter(cmdbuf, scatter));
	check(atomicq_queue_submit(queue, cmdbuf, &submit, &job));
	fence = check(atomicq_job_export(job, ATOMICQ_FENCE_SYNC_FILE));
	atomicq_job_destroy(job);
	atomicq_cmdbuf_destroy(cmdbuf);
	return fence;
}

static void work(int worker, int socket)
{
	struct atomicq_scatter count = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = SAMPLES,
		.constant = { { 1 } },
	};
	int dma_buf = receive_fd(socket);
	struct atomicq_device *device;
	struct atomicq_queue *queue;

	/* Objects do not survive a fork, so each process opens a device of its own. */
	check(atomicq_device_open(&can_share, &device));
	check(atomicq_queue_create(device, &queue));
	check(atomicq_buffer_import(device, dma_buf, &count.target.buffer));
	count.index[0].buffer =
		new_buffer(device, ATOMICQ_MEMORY_HOST, SAMPLES * sizeof(uint32_t), NULL);
	draw_samples(worker, map(count.index[0].buffer));

	send_fd(socket, start(device, queue, &count, NULL, 0));

	/* This waits. Just exiting would cancel the job, if it had not yet started. */
	atomicq_queue_destroy(queue);
	_exit(0);
}

/* Returns a socket to it. */
static int start_worker(int worker)
{
	int sockets[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		err(1, "socketpair");
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	close(sockets[pid ? 1 : 0]);
	if (!pid)
		work(worker, sockets[1]);
	return sockets[0];
}

static uint32_t add_up(struct atomicq_device *device, struct atomicq_buffer *table,
		       const int *fences)
{
	struct atomicq_buffer *sum = new_buffer(device, ATOMICQ_MEMORY_HOST, 4, NULL);
	struct atomicq_buffer *zero = new_buffer(device, ATOMICQ_MEMORY_LOCAL, 4, NULL);
	const struct atomicq_scatter reduce = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = BINS,
		.target = { sum },
		.index = { { zero, .stride = ATOMICQ_ZERO } },
		.operand = { { table } },
	};
	struct pollfd done = { .events = POLLIN };
	struct atomicq_queue *queue;
	uint32_t total;

	check(atomicq_queue_create(device, &queue));
	done.fd = start(device, queue, &reduce, fences, WORKERS);
	if (poll(&done, 1, -1) != 1)
		err(1, "poll");
	total = *(uint32_t *)map(sum);

	close(done.fd);
	atomicq_queue_destroy(queue);
	atomicq_buffer_destroy(zero);
	atomicq_buffer_destroy(sum);
	return total;
}

static void verify(const uint32_t *table, uint32_t total)
{
	static uint32_t samples[SAMPLES], expected[BINS];
	int status;

	for (int worker = 0; worker < WORKERS; worker++) {
		if (wait(&status) < 0 || status)
			errx(1, "a worker failed");
		draw_samples(worker, samples);
		for (int i = 0; i < SAMPLES; i++)
			expected[samples[i]]++;
	}
	if (total != WORKERS * SAMPLES || memcmp(table, expected, sizeof(expected)) != 0)
		errx(1, "the counts are wrong");
}

int main(void)
{
	struct atomicq_device *device;
	struct atomicq_buffer *table;
	int sockets[WORKERS], fences[WORKERS];
	uint32_t total;

	if (atomicq_device_open(&can_share, &device))
		errx(EXIT_SKIP, "skipped, because sharing needs the kernel module: %s",
		     atomicq_last_error());
	table = new_buffer(device, ATOMICQ_MEMORY_HOST, BINS * sizeof(uint32_t), NULL);

	for (int worker = 0; worker < WORKERS; worker++) {
		sockets[worker] = start_worker(worker);
		send_fd(sockets[worker], check(atomicq_buffer_export(table)));
	}
	for (int worker = 0; worker < WORKERS; worker++)
		fences[worker] = receive_fd(sockets[worker]);

	total = add_up(device, table, fences);
	verify(map(table), total);
	printf("%d processes counted %u samples into one table, and lost none\n", WORKERS, total);

	atomicq_buffer_destroy(table);
	atomicq_device_close(device);
	return 0;
}
