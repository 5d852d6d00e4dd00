/* SPDX-License-Identifier: MIT */
/*
 * The library's objects, and what a backend does with them. The files in
 * lib/api/ check the caller's arguments, and a backend takes them as good.
 * A backend's failures set the thread's error message.
 */
#ifndef AQ_BACKEND_H
#define AQ_BACKEND_H

#include <sys/queue.h>

#include "core/job.h"
#include "lib/base/error.h"
#include "lib/base/intervals.h"
#include "lib/base/util.h"

/* A backend embeds this. Every other object holds a reference to its device. */
struct atomicq_device {
	atomic_uint refs;
	const struct aq_backend *backend;
	struct atomicq_device_desc desc; /* with the backend that was chosen */
	enum atomicq_engine first_choice; /* the engine that holds its device buffers */
	unsigned int fork_count;
	char name[128];
	char why[3 * AQ_ERROR_SIZE];

	/* What command buffers and submits are held to. */
	u64 features, max_packet_bytes, max_slots, max_fences, max_work;

	pthread_mutex_t buffers_lock;
	LIST_HEAD(, atomicq_buffer) buffers;
	struct aq_interval *resolvable; /* those that a generic pointer can name */
	u64 last_serial; /* of those intervals */
};

struct atomicq_buffer {
	struct atomicq_device *device;
	u64 size;
	enum aq_memory kind;
	u64 address; /* in process: as its executor knows it */
	void *memory; /* what the caller wrapped */
	bool wrapped, read_only;
	u32 handle; /* how the module knows it */
	atomic_bool shared; /* it has been exported or imported */

	/* Under the device's buffers_lock. */
	LIST_ENTRY(atomicq_buffer) link;
	unsigned int refs;
	unsigned int owners; /* of those, the caller's: an import can make several */
	void *map;
	struct aq_interval interval; /* its serial is 0 unless it is resolvable */
};

/*
 * The commands of a command buffer, checked. Jobs share it, and it does not
 * change while they do. It holds a reference to the buffer in each slot.
 */
struct aq_cmdlist {
	atomic_uint refs;
	struct aq_job job;
	struct atomicq_buffer **buffers;
	size_t packet_room;
	u32 slot_room;
};

/* A backend embeds this. */
struct atomicq_queue {
	atomic_uint refs;
	struct atomicq_device *device;
};

/* A backend embeds this. A job holds a reference to its queue. */
struct atomicq_job {
	atomic_uint refs;
	struct atomicq_queue *queue;
	u32 nr_atomics;
	bool sourced;
	struct atomicq_pkt_value *olds;
	atomic_bool ran; /* a wait has seen it run, so olds[] is good */
};

/* Only the kernel backend can lack ATOMICQ_FEATURE_MAD. */
#define AQ_LACKS_MAD "needs a module of 1.1 or later for mad, a source, or 8- or 16-bit indices"

/* How a job ended. */
struct aq_job_end {
	int error; /* why it did not run; else 0 or -ERANGE */
	enum atomicq_engine engine;
	enum atomicq_reason reason;
	struct aq_outcome outcome;
	const char *cause; /* of an error other than -ERANGE; may be the thread's message */
	const char *const *strategy_names;
	u64 strategies;
};

struct aq_backend {
	int (*open)(const struct atomicq_device_desc *desc, struct atomicq_device **device);
	void (*close)(struct atomicq_device *device);
	int (*query)(struct atomicq_device *device, enum atomicq_param param, u64 *value);
	u64 (*scratch)(struct atomicq_device *device); /* optional */

	/*
	 * These fill in a buffer that has its device and size. Local buffers never
	 * get here. Import, map and free run under buffers_lock, and an import
	 * may find that the device has the buffer already.
	 */
	int (*buffer_alloc)(struct atomicq_buffer *buffer, enum atomicq_memory memory);
	int (*buffer_wrap)(struct atomicq_buffer *buffer); /* optional */
	int (*buffer_adopt)(struct atomicq_buffer *buffer,
			    void *handle); /* opencl; finds the size */
	int (*buffer_import)(struct atomicq_buffer *buffer, int fd,
			     struct atomicq_buffer **known); /* optional */
	int (*buffer_export)(struct atomicq_buffer *buffer); /* optional */
	int (*buffer_map)(struct atomicq_buffer *buffer);
	void (*buffer_free)(struct atomicq_buffer *buffer);

	/* @stream points to the stream, or is NULL for an ordinary queue. */
	int (*queue_create)(struct atomicq_device *device, void *const *stream,
			    struct atomicq_queue **queue);
	int (*queue_reserve)(struct atomicq_queue *queue,
			     const struct aq_cmdlist *cmdlist); /* optional */
	void (*queue_finish)(struct atomicq_queue *queue);
	void (*queue_free)(struct atomicq_queue *queue);

	/* ATOMICQ_SUBMIT_WAIT is a hint here: @job is then given, and gets waited for. */
	int (*submit)(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		      const struct atomicq_submit *submit, struct atomicq_job **job);
	/*
	 * Fails only if the job has not ended. @end starts zeroed. This alone is called
	 * with cancellation as the caller has it, and must be safe against it.
	 */
	int (*job_wait)(struct atomicq_job *job, s64 timeout_ns, struct aq_job_end *end);
	int (*job_export)(struct atomicq_job *job, enum atomicq_fence kind);
	void (*job_free)(struct atomicq_job *job);
};

extern const struct aq_backend aq_inproc_backend; /* for each executor */
extern const struct aq_backend aq_kernel_backend;

/* backend.c: lifetimes. */

void aq_device_init(struct atomicq_device *device, const struct aq_backend *backend);
/* Refuses a device that came through a fork. */
int aq_device_check(const struct atomicq_device *device);
bool aq_device_inherited(const struct atomicq_device *device);
void aq_device_put(struct atomicq_device *device);

/* Checks the device behind an argument that has one, and that it is not NULL. */
#define AQ_CHECK(object) ((object) ? aq_device_check((object)->device) : aq_fail_null(#object))

void aq_buffer_get_locked(struct atomicq_buffer *buffer);
void aq_buffer_get(struct atomicq_buffer *buffer);
void aq_buffer_put(struct atomicq_buffer *buffer);

/* Lets go of its buffers and its commands. */
void aq_cmdlist_empty(struct aq_cmdlist *cmdlist);
void aq_cmdlist_put(struct aq_cmdlist *cmdlist);

void aq_queue_put(struct atomicq_queue *queue);

void aq_job_init(struct atomicq_job *job, struct atomicq_queue *queue,
		 const struct aq_cmdlist *cmdlist);
void aq_job_put(struct atomicq_job *job);

#endif /* AQ_BACKEND_H */
