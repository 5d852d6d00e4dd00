// SPDX-License-Identifier: GPL-2.0-only
/* What an administrator can set. */

#include <linux/moduleparam.h>

#include "params.h"

struct atomicq_params atomicq_params = {
	.nodes = 1,
	.heartbeat_timeout_ms = 3000,
	.deadline_ms = 10000,
	.deadline_ns_per_work = 250,
	.poll_us = 1000,
	.max_memory_mb = SZ_256K,
	.max_buffers = SZ_64K,
	.max_queues = 1024,
	.max_jobs = 1024,
	.max_work = SZ_1G,
};

static int atomicq_param_set_positive(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, UINT_MAX);
}

static const struct kernel_param_ops param_ops_positive = {
	.set = atomicq_param_set_positive,
	.get = param_get_uint,
};

#define param_check_positive param_check_uint

static int atomicq_param_set_nodes(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, ATOMICQ_MAX_NODES);
}

static const struct kernel_param_ops param_ops_nodes = {
	.set = atomicq_param_set_nodes,
	.get = param_get_uint,
};

module_param_cb(nodes, &param_ops_nodes, &atomicq_params.nodes, 0444);
MODULE_PARM_DESC(nodes, "Device nodes to make, each with an engine of its own (1 to 16)");
module_param_named(heartbeat_timeout_ms, atomicq_params.heartbeat_timeout_ms, positive, 0644);
MODULE_PARM_DESC(heartbeat_timeout_ms, "Give up an engine that is silent for this long");
module_param_named(deadline_ms, atomicq_params.deadline_ms, positive, 0644);
MODULE_PARM_DESC(deadline_ms, "Give up an engine that takes this long over the smallest job");
module_param_named(deadline_ns_per_work, atomicq_params.deadline_ns_per_work, uint, 0644);
MODULE_PARM_DESC(deadline_ns_per_work, "What each element of a job adds to deadline_ms");
module_param_named(poll_us, atomicq_params.poll_us, uint, 0644);
MODULE_PARM_DESC(poll_us, "How long a submitter who will wait may spin for the ring's answer");
module_param_named(max_memory_mb, atomicq_params.max_memory_mb, positive, 0644);
MODULE_PARM_DESC(max_memory_mb, "MiB in one client's buffers and unfinished jobs");
module_param_named(max_buffers, atomicq_params.max_buffers, positive, 0644);
MODULE_PARM_DESC(max_buffers, "Buffers of one client");
module_param_named(max_queues, atomicq_params.max_queues, positive, 0644);
MODULE_PARM_DESC(max_queues, "Queues of one client");
module_param_named(max_jobs, atomicq_params.max_jobs, positive, 0644);
MODULE_PARM_DESC(max_jobs, "Unfinished jobs of one client");
module_param_named(max_work, atomicq_params.max_work, positive, 0644);
MODULE_PARM_DESC(max_work, "Elements in one job");
