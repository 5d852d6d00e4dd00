/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The vocabulary that the ioctls, the ring and libatomicq share. Values never
 * change, and new ones go at the end. docs/semantics.md defines the words.
 */
#ifndef ATOMICQ_ENUMS_H
#define ATOMICQ_ENUMS_H

enum atomicq_type {
	ATOMICQ_U8,
	ATOMICQ_I8,
	ATOMICQ_U16,
	ATOMICQ_I16,
	ATOMICQ_U32,
	ATOMICQ_I32,
	ATOMICQ_U64,
	ATOMICQ_I64,
	ATOMICQ_F16,
	ATOMICQ_BF16,
	ATOMICQ_F32,
	ATOMICQ_F64,
	ATOMICQ_B128,
};

enum atomicq_op {
	ATOMICQ_OP_LOAD,
	ATOMICQ_OP_EXCHANGE,
	ATOMICQ_OP_CMPSWAP,
	ATOMICQ_OP_FCMPSWAP,
	ATOMICQ_OP_ADD,
	ATOMICQ_OP_SUB,
	ATOMICQ_OP_MUL,
	ATOMICQ_OP_ADD_FTZ,
	ATOMICQ_OP_MIN,
	ATOMICQ_OP_MAX,
	ATOMICQ_OP_MINIMUM,
	ATOMICQ_OP_MAXIMUM,
	ATOMICQ_OP_AND,
	ATOMICQ_OP_OR,
	ATOMICQ_OP_XOR,
	ATOMICQ_OP_NAND,
	ATOMICQ_OP_INC_WRAP,
	ATOMICQ_OP_DEC_WRAP,
	ATOMICQ_OP_SUB_COND,
	ATOMICQ_OP_SUB_SAT,
	ATOMICQ_OP_MUL_HI,
	ATOMICQ_OP_MUL24,
	ATOMICQ_OP_MAD24,
	ATOMICQ_OP_POPCOUNT,
	ATOMICQ_OP_FIRSTBIT,
	ATOMICQ_OP_LASTBIT,
	ATOMICQ_OP_MAD,
};

enum atomicq_mode {
	ATOMICQ_MODE_ORDERED,
	ATOMICQ_MODE_UNORDERED,
	ATOMICQ_MODE_EXACT,
};

/* Every scope but ATOMICQ_SCOPE_SYSTEM counts as ATOMICQ_SCOPE_DEVICE. */
enum atomicq_scope {
	ATOMICQ_SCOPE_DEVICE,
	ATOMICQ_SCOPE_SYSTEM,
	ATOMICQ_SCOPE_WORK_ITEM,
	ATOMICQ_SCOPE_SUB_GROUP,
	ATOMICQ_SCOPE_WORK_GROUP,
};

enum atomicq_order {
	ATOMICQ_ORDER_RELAXED,
	ATOMICQ_ORDER_ACQUIRE,
	ATOMICQ_ORDER_RELEASE,
	ATOMICQ_ORDER_ACQ_REL,
	ATOMICQ_ORDER_SEQ_CST,
};

/* What an index or a coordinate outside its target does. */
enum atomicq_bounds {
	ATOMICQ_BOUNDS_ERROR,
	ATOMICQ_BOUNDS_DROP,
};

enum atomicq_index_type {
	ATOMICQ_INDEX_U32,
	ATOMICQ_INDEX_I32,
	ATOMICQ_INDEX_U64,
	ATOMICQ_INDEX_I64,
	/* Past every enum atomicq_type, so that none of those is mistaken for one of these. */
	ATOMICQ_INDEX_U8 = 16,
	ATOMICQ_INDEX_I8,
	ATOMICQ_INDEX_U16,
	ATOMICQ_INDEX_I16,
};

#define ATOMICQ_MAX_AXES 4

enum atomicq_dim {
	ATOMICQ_DIM_NONE, /* not an image */
	ATOMICQ_DIM_1D,
	ATOMICQ_DIM_1DARRAY,
	ATOMICQ_DIM_2D,
	ATOMICQ_DIM_2DARRAY,
	ATOMICQ_DIM_3D,
	ATOMICQ_DIM_CUBE,
	ATOMICQ_DIM_2DMSAA,
	ATOMICQ_DIM_2DARRAYMSAA,
};

enum atomicq_memory {
	ATOMICQ_MEMORY_HOST,	/* can be mapped and shared */
	ATOMICQ_MEMORY_DEVICE,	/* the engine's own; reached by commands alone */
	ATOMICQ_MEMORY_LOCAL,	/* each job that names it gets its own, zeroed */
};

/* Where a job must run, or where it ran. */
enum atomicq_engine {
	ATOMICQ_ENGINE_AUTO,	/* as a report: it ran nowhere */
	ATOMICQ_ENGINE_CPU,
	ATOMICQ_ENGINE_RING,	/* whatever serves the module's ring */
	ATOMICQ_ENGINE_CUDA,	/* a GPU, in the caller's process */
	ATOMICQ_ENGINE_OPENCL,	/* an OpenCL device, likewise */
};

/* Why a job ran where it did. */
enum atomicq_reason {
	ATOMICQ_REASON_DEFAULT,		/* the backend's first choice */
	ATOMICQ_REASON_DEMANDED,
	ATOMICQ_REASON_NO_ENGINE,
	ATOMICQ_REASON_ENGINE_LOST,
	ATOMICQ_REASON_SYSTEM_SCOPE,
	ATOMICQ_REASON_TOO_LARGE,	/* for the ring's staging heap, or for the engine */
	ATOMICQ_REASON_CPU_BUFFER,	/* it names a device buffer that no engine holds */
	ATOMICQ_REASON_UNSUPPORTED,	/* the GPU or the engine lacks something that it needs */
	ATOMICQ_REASON_SPARSE,		/* staging its host buffers would dwarf its work */
};

enum atomicq_ring_state {
	ATOMICQ_RING_NONE,	/* no engine has been attached */
	ATOMICQ_RING_READY,
	ATOMICQ_RING_LOST,	/* one was, and none has taken over */
};

#define ATOMICQ_FEATURE_GPU		0x01 /* jobs can reach a GPU just now */
#define ATOMICQ_FEATURE_WRAP		0x02 /* the caller's memory can be a buffer */
#define ATOMICQ_FEATURE_SHARE		0x04 /* dma-bufs, sync_files and syncobjs */
#define ATOMICQ_FEATURE_STREAMS		0x08 /* queues on the caller's CUDA streams */
#define ATOMICQ_FEATURE_SYSTEM_B128	0x10 /* b128 at system scope */
#define ATOMICQ_FEATURE_MAD		0x20 /* mad, a source, and 8- and 16-bit indices */

#define ATOMICQ_RING_FLAG_DOORBELL	0x1 /* the module and the engine wake each other */
#define ATOMICQ_RING_FLAG_UNCACHED	0x2 /* the aperture is mapped uncached, which is slow */

/* Features, limits and counters. A limit "a client" holds for one open device. */
enum atomicq_param {
	ATOMICQ_PARAM_FEATURES,
	ATOMICQ_PARAM_RING_STATE,
	ATOMICQ_PARAM_RING_VERSION,	/* in the aperture, even one we cannot speak; or 0 */
	ATOMICQ_PARAM_STAGING_SIZE,	/* bytes that one ring job can stage; or 0 */
	ATOMICQ_PARAM_LOSS_TIMEOUT_MS,	/* a silent engine is given up within this */
	ATOMICQ_PARAM_RING_FLAGS,	/* ATOMICQ_RING_FLAG_*; 0 with no engine */
	ATOMICQ_PARAM_NODE,		/* which of the module's nodes this is, from 0 */

	ATOMICQ_PARAM_MAX_MEMORY = 0x100, /* bytes a client, in buffers and unfinished jobs */
	ATOMICQ_PARAM_MAX_BUFFERS,	/* a client */
	ATOMICQ_PARAM_MAX_QUEUES,	/* a client */
	ATOMICQ_PARAM_MAX_JOBS,		/* unfinished, a client */
	ATOMICQ_PARAM_MAX_PACKET_BYTES,	/* a job */
	ATOMICQ_PARAM_MAX_SLOTS,	/* buffers a job */
	ATOMICQ_PARAM_MAX_FENCES,	/* a job, in and out each */
	ATOMICQ_PARAM_MAX_WORK,		/* a job: elements, and 16 bytes moved count as one */

	ATOMICQ_PARAM_JOBS_CPU = 0x200,	/* finished there, all clients together */
	ATOMICQ_PARAM_JOBS_RING,
	ATOMICQ_PARAM_JOBS_CUDA,
	ATOMICQ_PARAM_JOBS_FAILED,	/* finished without running */
	ATOMICQ_PARAM_ENGINES_LOST,
	ATOMICQ_PARAM_JOBS_OPENCL,	/* in process only */

	ATOMICQ_PARAM_JOBS_BY_REASON = 0x300, /* plus an enum atomicq_reason */
};

#endif /* ATOMICQ_ENUMS_H */
