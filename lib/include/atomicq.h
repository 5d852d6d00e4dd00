/* SPDX-License-Identifier: MIT */
/*
 * libatomicq: command buffers of atomic operations, with the same bits on a GPU
 * and on a CPU. See atomicq(7).
 *
 * Errors. A call that returns int fails with a negative errno, and
 * atomicq_last_error() then names the cause. The library never prints or aborts.
 *
 * Structs. Start from all zero: zero is every field's default, and `reserved`
 * must stay so.
 *
 * Lifetimes. Objects may be destroyed in any order, with jobs in flight: each
 * keeps alive what it still needs. Destroying NULL does nothing.
 *
 * Threads. Any number may use a device, buffer, queue or job at once. A command
 * buffer may be submitted by many, but not while one is changing it. In the child
 * of a fork(), inherited objects fail with -ECHILD; open a new device there. Only
 * a wait for a job, and an idle server, can be where a thread is cancelled.
 */
#ifndef ATOMICQ_H
#define ATOMICQ_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <atomicq/enums.h>

#ifdef __cplusplus
extern "C" {
#endif

struct atomicq_device;
struct atomicq_buffer;
struct atomicq_cmdbuf;
struct atomicq_queue;
struct atomicq_job;
struct atomicq_server;

/* The bits of one element, from bit 0 of `lo` up. Bits past its width are ignored. */
struct atomicq_value {
	uint64_t lo;
	uint64_t hi;
};

/*
 * A float as a value, for an initializer such as `.constant = { atomicq_value_f32(1.5f) }`.
 * Writing `{ { 1.5f } }` there would give the bits 1.
 */
static inline struct atomicq_value atomicq_value_f32(float number)
{
	struct atomicq_value value = { 0, 0 };
	uint32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	value.lo = bits;
	return value;
}

static inline struct atomicq_value atomicq_value_f64(double number)
{
	struct atomicq_value value = { 0, 0 };

	memcpy(&value.lo, &number, sizeof(number));
	return value;
}

/* The same for any float type, rounded to nearest even; and back, which is exact. */
int atomicq_value_from_double(enum atomicq_type type, double number, struct atomicq_value *value);
int atomicq_value_to_double(enum atomicq_type type, struct atomicq_value value, double *number);

/* Why this thread's last failed call failed. Valid until its next call. */
const char *atomicq_last_error(void);
const char *atomicq_version(void);

/* Names and facts */

enum atomicq_backend {
	ATOMICQ_BACKEND_AUTO,
	ATOMICQ_BACKEND_CPU,
	ATOMICQ_BACKEND_CUDA,
	ATOMICQ_BACKEND_KERNEL,
	ATOMICQ_BACKEND_OPENCL
};

/* One for each enum whose values have names. */
enum atomicq_names {
	ATOMICQ_NAMES_TYPE,
	ATOMICQ_NAMES_OP,
	ATOMICQ_NAMES_MODE,
	ATOMICQ_NAMES_SCOPE,
	ATOMICQ_NAMES_ORDER,
	ATOMICQ_NAMES_BOUNDS,
	ATOMICQ_NAMES_DIM,
	ATOMICQ_NAMES_BACKEND,
	ATOMICQ_NAMES_ENGINE,
	ATOMICQ_NAMES_REASON
};

/* Such as "add_ftz". NULL past the last value, so that a loop can list them. */
const char *atomicq_name(enum atomicq_names names, int value);
/* The reverse, in either case. The error lists the names that exist. */
int atomicq_lookup(enum atomicq_names names, const char *name);

enum atomicq_kind {
	ATOMICQ_KIND_UNSIGNED,
	ATOMICQ_KIND_SIGNED,
	ATOMICQ_KIND_FLOAT,
	ATOMICQ_KIND_BITS
};

int atomicq_type_size(enum atomicq_type type);
int atomicq_type_kind(enum atomicq_type type);
int atomicq_dim_axes(enum atomicq_dim dim);
/* 0, 1 or 2; or -EINVAL if `op` is not defined on `type`. */
int atomicq_op_operands(enum atomicq_op op, enum atomicq_type type);

/* One op, with no device */

/* What memory that held `m` holds afterwards. */
int atomicq_compute(enum atomicq_op op, enum atomicq_type type, struct atomicq_value m,
		    struct atomicq_value v, struct atomicq_value w, struct atomicq_value *result);

/* Applies the op to `*target`, atomically against C11 atomics. `old` may be NULL. */
int atomicq_apply(enum atomicq_op op, enum atomicq_type type, void *target, struct atomicq_value v,
		  struct atomicq_value w, enum atomicq_order order, struct atomicq_value *old);

/* Devices */

struct atomicq_device_desc {
	/*
	 * Auto: $ATOMICQ_BACKEND, or the first of cuda, kernel and cpu that meets `needs`.
	 * Where those need a GPU and none of the three has one, it is opencl.
	 */
	enum atomicq_backend backend;
	uint32_t needs; /* ATOMICQ_FEATURE_* */
	enum atomicq_engine engine; /* where its jobs must run, unless a submit says */
	uint32_t cuda_device; /* the GPU whose primary context to use... */
	void *cuda_context; /* ...unless this names a CUcontext */
	uint64_t node; /* of the module. Default: $ATOMICQ_NODE, or 0. ATOMICQ_ZERO insists on 0 */
	uint64_t opencl_device; /* as atomicq_opencl_device() numbers them... */
	void *opencl_context; /* ...or in the same way among this cl_context's */
	uint64_t reserved[1];
};

/*
 * Gives the cl_device_id and the name of OpenCL device `n`, or -ENODEV past the last.
 * GPUs come first. If $ATOMICQ_OPENCL_DEVICE is set, only names that contain it count.
 */
int atomicq_opencl_device(uint64_t n, void **cl_device_id, char *name, size_t size);

/* `desc` may be NULL. */
int atomicq_device_open(const struct atomicq_device_desc *desc, struct atomicq_device **device);
void atomicq_device_close(struct atomicq_device *device);

enum atomicq_backend atomicq_device_backend(const struct atomicq_device *device);
/* The hardware, or the module's node. */
const char *atomicq_device_name(const struct atomicq_device *device);
/* Why it has this backend, and what was wrong with those passed over. */
const char *atomicq_device_why(const struct atomicq_device *device);
int atomicq_device_query(struct atomicq_device *device, enum atomicq_param param, uint64_t *value);
/* The bytes of scratch that an in-process backend is holding for reuse. */
int atomicq_device_scratch(struct atomicq_device *device, uint64_t *size);

/* Finds the mapped or wrapped buffer that a generic pointer points into; takes no hold on it. */
int atomicq_device_resolve(struct atomicq_device *device, const void *pointer,
			   struct atomicq_buffer **buffer, uint64_t *offset);

/* Buffers */

/* It starts zeroed. */
int atomicq_buffer_create(struct atomicq_device *device, enum atomicq_memory memory, uint64_t size,
			  struct atomicq_buffer **buffer);
/* The caller's host or CUDA memory, which must outlive the jobs that name it. */
int atomicq_buffer_wrap(struct atomicq_device *device, void *memory, uint64_t size,
			struct atomicq_buffer **buffer);
/* The same for memory that commands only read, such as a const array of indices. */
int atomicq_buffer_wrap_const(struct atomicq_device *device, const void *memory, uint64_t size,
			      struct atomicq_buffer **buffer);
/* All of a cl_mem of the device's `opencl_context`, which is retained, as a device buffer. */
int atomicq_buffer_wrap_opencl(struct atomicq_device *device, void *cl_mem,
			       struct atomicq_buffer **buffer);
/* Returns a dma-buf for a host buffer of the kernel backend. */
int atomicq_buffer_export(struct atomicq_buffer *buffer);
/* Takes an exported buffer, from any process. `fd` stays the caller's. */
int atomicq_buffer_import(struct atomicq_device *device, int fd, struct atomicq_buffer **buffer);
void atomicq_buffer_destroy(struct atomicq_buffer *buffer);

uint64_t atomicq_buffer_size(const struct atomicq_buffer *buffer);
/* Host memory only. The mapping lasts until the buffer is destroyed. */
int atomicq_buffer_map(struct atomicq_buffer *buffer, void **memory);

/* Any buffer but a local one. These wait for the jobs submitted before. */
int atomicq_buffer_read(struct atomicq_buffer *buffer, uint64_t offset, void *to, uint64_t size);
int atomicq_buffer_write(struct atomicq_buffer *buffer, uint64_t offset, const void *from,
			 uint64_t size);

/* Command buffers */

/* Where 0 would choose a default, this asks for a real zero. */
#define ATOMICQ_ZERO ((uint64_t)1 << 63)

/* In bytes: element j of row i is at offset + i * stride + j * step. */
struct atomicq_array {
	struct atomicq_buffer *buffer; /* NULL: there is no such array */
	uint64_t offset;
	uint64_t stride; /* default: a row's length */
	uint64_t step; /* default: an element's size. Index arrays and masks have none */
};

struct atomicq_image {
	enum atomicq_dim dim; /* ATOMICQ_DIM_NONE: the target is no image */
	uint64_t size[ATOMICQ_MAX_AXES];
	uint64_t stride[ATOMICQ_MAX_AXES]; /* in bytes. Default: right after the axis before */
};

struct atomicq_atomic {
	enum atomicq_op op;
	enum atomicq_type type;
	enum atomicq_scope scope;
	enum atomicq_order order;
	enum atomicq_bounds bounds;
	struct atomicq_buffer *buffer;
	uint64_t offset; /* in bytes: of the element, or of the image */
	struct atomicq_value operand[2];
	struct atomicq_image image;
	int64_t coord[ATOMICQ_MAX_AXES];
	uint64_t reserved[4];
};

struct atomicq_scatter {
	enum atomicq_op op;
	enum atomicq_type type;
	enum atomicq_mode mode;
	enum atomicq_scope scope;
	enum atomicq_order order;
	enum atomicq_bounds bounds;
	uint64_t count; /* of indices */
	uint64_t row; /* elements for each index. Default: 1 */
	struct atomicq_array target; /* of an image, just the buffer and the offset */
	uint64_t rows; /* in the target. Default: as many whole ones as its buffer holds */
	struct atomicq_image image;
	struct atomicq_array index[ATOMICQ_MAX_AXES]; /* one for each axis. None: index i is i */
	enum atomicq_index_type index_type[ATOMICQ_MAX_AXES];
	struct atomicq_array operand[2];
	struct atomicq_value constant[2]; /* for an operand that has no array */
	struct atomicq_array old;
	struct atomicq_array mask; /* a byte for each index; 0 leaves it out */
	__extension__ union {
		__extension__ struct {
			/* Optional indices: position i takes the first operand's row source[i]. */
			struct atomicq_array source;
			uint64_t source_rows; /* in that operand. Default: as for `rows` */
			enum atomicq_index_type source_type;
			uint32_t unused[5]; /* so that an initializer zeroes all of the union */
		};
		uint64_t reserved[8]; /* the last two words still are */
	};
};

int atomicq_cmdbuf_create(struct atomicq_device *device, struct atomicq_cmdbuf **cmdbuf);
void atomicq_cmdbuf_destroy(struct atomicq_cmdbuf *cmdbuf);
/* Empties it. Like any change, this leaves jobs already submitted alone. */
void atomicq_cmdbuf_reset(struct atomicq_cmdbuf *cmdbuf);
/* How many commands it has, which is the number that the next one gets. */
uint32_t atomicq_cmdbuf_length(const struct atomicq_cmdbuf *cmdbuf);

/*
 * These check a command and append it. Once one has failed, the rest and every
 * submit fail the same way until a reset, so that no job runs with a part missing.
 *
 * atomicq_cmdbuf_atomic() returns the number to give atomicq_job_old(): 0 for
 * the first single atomic, 1 for the next.
 */
int atomicq_cmdbuf_atomic(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_atomic *atomic);
int atomicq_cmdbuf_scatter(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_scatter *scatter);
int atomicq_cmdbuf_copy(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *dst,
			uint64_t dst_offset, struct atomicq_buffer *src, uint64_t src_offset,
			uint64_t size);
/* Fills `size` bytes with values of `type`. */
int atomicq_cmdbuf_fill(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *dst, uint64_t offset,
			uint64_t size, enum atomicq_type type, struct atomicq_value value);

/* One scatter, with no objects */

/* As struct atomicq_array, with a pointer for the buffer and the offset. */
struct atomicq_raw_array {
	const void *data; /* NULL: there is no such array. A target and old values are written */
	uint64_t stride;
	uint64_t step;
};

/* Zero it once. Each scatter that is given it adds its own indices that are out of range. */
struct atomicq_bad_indices {
	uint64_t count;
	uint64_t first_complement; /* unless `count` is 0, ~ of this is the least position of one */
};

/* As struct atomicq_scatter. */
struct atomicq_raw_scatter {
	enum atomicq_op op;
	enum atomicq_type type;
	enum atomicq_mode mode;
	enum atomicq_scope scope;
	enum atomicq_order order;
	enum atomicq_bounds bounds;
	uint64_t count;
	uint64_t row;
	struct atomicq_raw_array target;
	uint64_t rows; /* has no default: ATOMICQ_ZERO if there are none */
	struct atomicq_image image;
	struct atomicq_raw_array index[ATOMICQ_MAX_AXES];
	enum atomicq_index_type index_type[ATOMICQ_MAX_AXES];
	struct atomicq_raw_array operand[2];
	struct atomicq_value constant[2];
	struct atomicq_raw_array old;
	struct atomicq_raw_array mask;
	struct atomicq_raw_array source;
	uint64_t source_rows; /* with a source, this has no default either */
	enum atomicq_index_type source_type;
	struct atomicq_bad_indices *bad; /* optional; in memory like the arrays' */
	uint64_t reserved[8];
};

/*
 * Runs one scatter on the cpu backend, or launches it on the cuda backend's `stream`.
 * It allocates nothing and keeps nothing, and takes the pointers on trust.
 *
 * With `scratch` NULL it runs nothing, and sets `*scratch_size` to the bytes to
 * allocate, which is never 0. Given too few to run at all, it does the same and fails
 * with -ENOBUFS.
 */
int atomicq_scatter_raw(const struct atomicq_raw_scatter *scatter, enum atomicq_backend backend,
			void *stream, void *scratch, size_t *scratch_size);

/* Queues */

int atomicq_queue_create(struct atomicq_device *device, struct atomicq_queue **queue);
/*
 * A queue whose jobs are plain launches on the caller's CUstream or cudaStream_t,
 * which a graph can capture. It and the jobs' buffers must outlive such a graph.
 */
int atomicq_queue_create_on_stream(struct atomicq_device *device, void *cuda_stream,
				   struct atomicq_queue **queue);
/* Likewise on an in-order cl_command_queue, which is retained. Its jobs name no host memory. */
int atomicq_queue_create_on_opencl(struct atomicq_device *device, void *cl_command_queue,
				   struct atomicq_queue **queue);
/* Waits for the queue's jobs. */
void atomicq_queue_destroy(struct atomicq_queue *queue);
/* On a stream: sets aside all the CUDA memory that submitting `cmdbuf` needs. */
int atomicq_queue_reserve(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf);

/* Return once the job has ended. This saves a trip through another thread. */
#define ATOMICQ_SUBMIT_WAIT 0x1
/* Fail with -EBUSY where the device's job limit would make the call wait. */
#define ATOMICQ_SUBMIT_NONBLOCK 0x2

struct atomicq_submit {
	uint32_t flags; /* ATOMICQ_SUBMIT_* */
	enum atomicq_engine engine; /* default: the device's */
	/* The job starts after these, however they end. */
	struct atomicq_job *const *after; /* of the same device */
	size_t nr_after;
	/*
	 * They stay the caller's. The kernel backend takes sync_files and syncobjs,
	 * and the others whatever poll() can wait for.
	 */
	const int *fences;
	size_t nr_fences;
	uint64_t reserved[4];
};

/*
 * Makes a job of `cmdbuf`, or refuses all of it. How the job then ends is for
 * atomicq_job_wait() to say. `submit` may be NULL, and so may `job`.
 */
int atomicq_queue_submit(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			 const struct atomicq_submit *submit, struct atomicq_job **job);

struct atomicq_status {
	int32_t error; /* what atomicq_job_wait() returns */
	enum atomicq_engine engine;
	enum atomicq_reason reason;
	uint32_t first_command; /* the first skipped index's command... */
	uint64_t first_position; /* ...and its place there */
	uint64_t skipped; /* out of range, under ATOMICQ_BOUNDS_ERROR */
	uint64_t dropped; /* out of range, under ATOMICQ_BOUNDS_DROP */
	uint64_t reserved[4];
};

/* Submits and waits: returns the refusal, or the job's error. `status` may be NULL. */
int atomicq_queue_run(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
		      struct atomicq_status *status);

/* Jobs */

#define ATOMICQ_FOREVER (-1)

/*
 * Returns -ETIMEDOUT if the job has not ended in time, or else how it ended: 0;
 * -ERANGE if it ran but skipped indices; or why it could not run. `status` may be
 * NULL. A captured job is not waited for: it reports its last finished replay.
 */
int atomicq_job_wait(struct atomicq_job *job, int64_t timeout_ns, struct atomicq_status *status);
/* Waits, and gives a single atomic's old value. Of a captured job: as of its last wait. */
int atomicq_job_old(struct atomicq_job *job, uint32_t atomic, struct atomicq_value *old);
/*
 * Waits, and names the `n`th of the strategies that an in-process backend used,
 * or returns NULL. For tests and benchmarks: the names change between releases.
 */
const char *atomicq_job_strategy(struct atomicq_job *job, unsigned int n);

enum atomicq_fence {
	ATOMICQ_FENCE_POLL, /* any backend: poll() finds it readable once the job has ended */
	ATOMICQ_FENCE_SYNC_FILE, /* the kernel backend; it can be polled too */
	ATOMICQ_FENCE_SYNCOBJ /* the kernel backend */
};

/* Returns a new file descriptor, for the caller to close. */
int atomicq_job_export(struct atomicq_job *job, enum atomicq_fence kind);
/* Neither waits nor cancels. */
void atomicq_job_destroy(struct atomicq_job *job);

/* Serving the module's ring */

struct atomicq_server_desc {
	/* The file behind a guest's ivshmem device. NULL: lend memory to this machine's module. */
	const char *file;
	uint64_t size; /* of the aperture, a power of two. Default: the file's own, or 256 MiB */
	/* For jobs and device buffers. Default: all of a GPU's memory, or half of the machine's. */
	uint64_t max_memory;
	/* With `file`: where to listen for the guest's ivshmem-doorbell device. */
	const char *socket;
	uint64_t node; /* without `file`: the one to lend to, as in struct atomicq_device_desc */
	uint64_t reserved[2];
};

struct atomicq_server_counters {
	uint64_t jobs;
	uint64_t refused; /* requests that were malformed, or past a limit */
	uint64_t generations; /* times that a module has connected */
	uint64_t reserved[5];
};

/* `device` is of any backend but kernel. `desc` may be NULL. */
int atomicq_server_create(struct atomicq_device *device, const struct atomicq_server_desc *desc,
			  struct atomicq_server **server);
/* Serves until stopped, or until the GPU fails. One thread at a time. */
int atomicq_server_run(struct atomicq_server *server);
/* Safe from another thread, and from a signal handler. */
void atomicq_server_stop(struct atomicq_server *server);
void atomicq_server_get_counters(const struct atomicq_server *server,
				 struct atomicq_server_counters *counters);
/* Not while it runs. */
void atomicq_server_destroy(struct atomicq_server *server);

#ifdef __cplusplus
}
#endif

#endif /* ATOMICQ_H */
