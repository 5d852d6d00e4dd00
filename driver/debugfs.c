// SPDX-License-Identifier: GPL-2.0-only
/* /sys/kernel/debug/atomicq/N/: what device N is doing, and its fault knobs. */

#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "debugfs.h"
#include "job.h"

static struct dentry *atomicq_debugfs_root;

static int atomicq_engines_show(struct seq_file *m, void *unused)
{
	struct atomicq_device *adev = m->private;
	struct atomicq_ring *ring = &adev->ring;
	struct atomicq_aperture *aperture;
	struct atomicq_request *request;
	struct aq_engine *engine;

	if (mutex_lock_interruptible(&ring->lock))
		return -ERESTARTSYS;
	seq_printf(m, "wakeups %llu\ndeep_losses %llu\n", ring->nr_wakeups, ring->nr_deep_losses);
	engine = ring->engine;
	list_for_each_entry(aperture, &ring->apertures, node)
		seq_printf(m, "aperture %s size=%zu version=%u engine=%llu\n", aperture->name,
			   aperture->size, aperture->version,
			   engine && engine->aperture == aperture ? engine->number : 0);
	if (engine) {
		seq_printf(m, "engine %llu state=%s caps=%#llx flags=%#llx heap=%llu in_flight=%u\n",
			   engine->number, engine->aperture ? "ready" : "lost", engine->caps,
			   engine->flags, engine->heap_size, engine->nr_sent);
		list_for_each_entry(request, &engine->sent, node)
			seq_printf(m, "  request work=%llu heap_offset=%llu heap_size=%llu\n",
				   request->work, request->heap_offset, request->heap_size);
	}
	mutex_unlock(&ring->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(atomicq_engines);

static void atomicq_jobs_show(struct seq_file *m, struct list_head *jobs)
{
	static const char *const states[] = {
		[ATOMICQ_JOB_NEW]	= "new",
		[ATOMICQ_JOB_QUEUED]	= "queued",
		[ATOMICQ_JOB_BLOCKED]	= "blocked",
		[ATOMICQ_JOB_READY]	= "ready",
		[ATOMICQ_JOB_RING]	= "ring",
		[ATOMICQ_JOB_CPU]	= "cpu",
		[ATOMICQ_JOB_DONE]	= "done",
	};
	struct atomicq_job *job;

	list_for_each_entry(job, jobs, queue_node) {
		enum atomicq_job_state state = READ_ONCE(job->state);

		seq_printf(m, "  job %llu state=%s commands=%u work=%llu", job->fence->seqno,
			   states[state], job->core.summary.nr_commands, job->core.summary.work);
		if (state == ATOMICQ_JOB_BLOCKED)
			seq_printf(m, " waits_for=%llu:%llu", job->blocker->context,
				   job->blocker->seqno);
		seq_putc(m, '\n');
	}
}

/* A queue at a time, since all together can have more jobs than one buffer should hold. */
static void *atomicq_queues_start(struct seq_file *m, loff_t *position)
{
	struct atomicq_device *adev = m->private;

	mutex_lock(&adev->queues_lock);
	return seq_list_start(&adev->queues, *position);
}

static void *atomicq_queues_next(struct seq_file *m, void *node, loff_t *position)
{
	struct atomicq_device *adev = m->private;

	return seq_list_next(node, &adev->queues, position);
}

static void atomicq_queues_stop(struct seq_file *m, void *node)
{
	struct atomicq_device *adev = m->private;

	mutex_unlock(&adev->queues_lock);
}

static int atomicq_queues_show(struct seq_file *m, void *node)
{
	struct atomicq_queue *queue = list_entry(node, struct atomicq_queue, node);

	spin_lock(&queue->client->lock);
	seq_printf(m, "queue %llu pid=%d state=%s\n", queue->context, queue->pid,
		   queue->closed ? "closed" : "open");
	atomicq_jobs_show(m, &queue->active);
	atomicq_jobs_show(m, &queue->waiting);
	spin_unlock(&queue->client->lock);
	return 0;
}

static const struct seq_operations atomicq_queues_sops = {
	.start = atomicq_queues_start,
	.next = atomicq_queues_next,
	.stop = atomicq_queues_stop,
	.show = atomicq_queues_show,
};
DEFINE_SEQ_ATTRIBUTE(atomicq_queues);

static int atomicq_lose_now_set(void *ring, u64 value)
{
	return value == 1 ? atomicq_ring_lose_engine(ring) : -EINVAL;
}
DEFINE_DEBUGFS_ATTRIBUTE(atomicq_lose_now_fops, NULL, atomicq_lose_now_set, "%llu\n");

void atomicq_debugfs_init(void)
{
	atomicq_debugfs_root = debugfs_create_dir(DRM_ATOMICQ_NAME, NULL);
}

void atomicq_debugfs_add(struct atomicq_device *adev)
{
	struct dentry *folder;
	char name[12];

	snprintf(name, sizeof(name), "%u", adev->number);
	folder = debugfs_create_dir(name, atomicq_debugfs_root);
	debugfs_create_file("engines", 0400, folder, adev, &atomicq_engines_fops);
	debugfs_create_file("queues", 0400, folder, adev, &atomicq_queues_fops);
	debugfs_create_file_unsafe("lose_now", 0200, folder, &adev->ring, &atomicq_lose_now_fops);
	atomicq_faults_add_files(&adev->ring.faults, folder);
}

void atomicq_debugfs_fini(void)
{
	debugfs_remove_recursive(atomicq_debugfs_root);
}
