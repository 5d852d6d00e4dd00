/* SPDX-License-Identifier: GPL-2.0-only */
/* A job goes by its fence's context and seqno, as it does in the dma_fence events. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM atomicq

#if !defined(ATOMICQ_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ATOMICQ_TRACE_H

#include <linux/tracepoint.h>

#include "job.h"

TRACE_DEFINE_ENUM(ATOMICQ_ENGINE_AUTO);
TRACE_DEFINE_ENUM(ATOMICQ_ENGINE_CPU);
TRACE_DEFINE_ENUM(ATOMICQ_ENGINE_RING);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_DEFAULT);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_DEMANDED);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_NO_ENGINE);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_ENGINE_LOST);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_SYSTEM_SCOPE);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_TOO_LARGE);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_CPU_BUFFER);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_UNSUPPORTED);
TRACE_DEFINE_ENUM(ATOMICQ_REASON_SPARSE);

#define atomicq_show_engine(engine, auto_name)					\
	__print_symbolic(engine,						\
			 { ATOMICQ_ENGINE_AUTO, auto_name },			\
			 { ATOMICQ_ENGINE_CPU, "cpu" },				\
			 { ATOMICQ_ENGINE_RING, "ring" })

#define atomicq_show_reason(reason)						\
	__print_symbolic(reason,						\
			 { ATOMICQ_REASON_DEFAULT, "default" },			\
			 { ATOMICQ_REASON_DEMANDED, "demanded" },		\
			 { ATOMICQ_REASON_NO_ENGINE, "no_engine" },		\
			 { ATOMICQ_REASON_ENGINE_LOST, "engine_lost" },		\
			 { ATOMICQ_REASON_SYSTEM_SCOPE, "system_scope" },	\
			 { ATOMICQ_REASON_TOO_LARGE, "too_large" },		\
			 { ATOMICQ_REASON_CPU_BUFFER, "cpu_buffer" },		\
			 { ATOMICQ_REASON_UNSUPPORTED, "unsupported" },	\
			 { ATOMICQ_REASON_SPARSE, "sparse" })

TRACE_EVENT(atomicq_submit,
	    TP_PROTO(const struct atomicq_job *job),
	    TP_ARGS(job),
	    TP_STRUCT__entry(__field(u64, context)
			     __field(u64, seqno)
			     __field(u64, work)
			     __field(u32, commands)
			     __field(u32, demand)),
	    TP_fast_assign(__entry->context = job->fence->context;
			   __entry->seqno = job->fence->seqno;
			   __entry->work = job->core.summary.work;
			   __entry->commands = job->core.summary.nr_commands;
			   __entry->demand = job->demand;),
	    TP_printk("context=%llu seqno=%llu commands=%u work=%llu demand=%s",
		      __entry->context, __entry->seqno, __entry->commands, __entry->work,
		      atomicq_show_engine(__entry->demand, "auto"))
);

DECLARE_EVENT_CLASS(atomicq_route,
		    TP_PROTO(const struct atomicq_job *job, int error),
		    TP_ARGS(job, error),
		    TP_STRUCT__entry(__field(u64, context)
				     __field(u64, seqno)
				     __field(u32, engine)
				     __field(u32, reason)
				     __field(int, error)),
		    TP_fast_assign(__entry->context = job->fence->context;
				   __entry->seqno = job->fence->seqno;
				   __entry->engine = job->route.engine;
				   __entry->reason = job->route.reason;
				   __entry->error = error;),
		    TP_printk("context=%llu seqno=%llu engine=%s reason=%s error=%d",
			      __entry->context, __entry->seqno,
			      atomicq_show_engine(__entry->engine, "none"),
			      atomicq_show_reason(__entry->reason), __entry->error)
);

DEFINE_EVENT(atomicq_route, atomicq_dispatch,
	     TP_PROTO(const struct atomicq_job *job, int error),
	     TP_ARGS(job, error)
);

DEFINE_EVENT(atomicq_route, atomicq_fallback,
	     TP_PROTO(const struct atomicq_job *job, int error),
	     TP_ARGS(job, error)
);

DEFINE_EVENT(atomicq_route, atomicq_complete,
	     TP_PROTO(const struct atomicq_job *job, int error),
	     TP_ARGS(job, error)
);

TRACE_EVENT(atomicq_engine,
	    TP_PROTO(u64 epoch, bool attached, const char *news),
	    TP_ARGS(epoch, attached, news),
	    TP_STRUCT__entry(__field(u64, epoch)
			     __field(bool, attached)
			     __array(char, news, 48)),
	    TP_fast_assign(__entry->epoch = epoch;
			   __entry->attached = attached;
			   strscpy(__entry->news, news, sizeof(__entry->news));),
	    TP_printk("engine %llu %s: %s", __entry->epoch,
		      __entry->attached ? "attached" : "lost", __entry->news)
);

#endif /* ATOMICQ_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH driver
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
