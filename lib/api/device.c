// SPDX-License-Identifier: MIT
/* Choosing a backend, and the device that results. */

#include <stdio.h>
#include <stdlib.h>

#include "lib/api/api.h"
#include "lib/executors.h"

static const struct {
	u32 bit;
	const char *lacking;
} features[] = {
	{ ATOMICQ_FEATURE_GPU, "reaches no GPU" },
	{ ATOMICQ_FEATURE_WRAP, "cannot wrap the caller's memory" },
	{ ATOMICQ_FEATURE_SHARE, "cannot share buffers between processes" },
	{ ATOMICQ_FEATURE_STREAMS, "has no CUDA streams" },
	{ ATOMICQ_FEATURE_SYSTEM_B128, "lacks a 16-byte compare-and-swap" },
	{ ATOMICQ_FEATURE_MAD, AQ_LACKS_MAD },
};

/* The order in which `auto` tries them. The last is only for a caller who needs a GPU. */
static const enum atomicq_backend preferred[] = {
	ATOMICQ_BACKEND_CUDA,
	ATOMICQ_BACKEND_KERNEL,
	ATOMICQ_BACKEND_CPU,
	ATOMICQ_BACKEND_OPENCL,
};

/* What is known of a backend before it is opened. */
struct choice {
	const struct aq_backend *backend;
	enum atomicq_engine engine; /* its first choice. Each has the CPU too */
	u32 features; /* the most that it can have */
};

static struct choice choice_of(enum atomicq_backend backend)
{
	const struct aq_executor_entry *executor = aq_executor_entry(backend);
	const u32 any = ATOMICQ_FEATURE_SYSTEM_B128 | ATOMICQ_FEATURE_MAD;

	if (executor)
		return (struct choice){ &aq_inproc_backend, executor->engine,
					executor->features | ATOMICQ_FEATURE_WRAP | any };
	return (struct choice){ &aq_kernel_backend, ATOMICQ_ENGINE_RING,
				ATOMICQ_FEATURE_GPU | ATOMICQ_FEATURE_SHARE | any };
}

static const char *backend_name(enum atomicq_backend backend)
{
	return atomicq_name(ATOMICQ_NAMES_BACKEND, (int)backend);
}

int aq_device_check_engine(enum atomicq_backend backend, enum atomicq_engine engine)
{
	const char *name = atomicq_name(ATOMICQ_NAMES_ENGINE, (int)engine);

	if (!name)
		return aq_fail(-EINVAL, "unknown engine %u", engine);
	if (backend == ATOMICQ_BACKEND_AUTO || engine == ATOMICQ_ENGINE_AUTO ||
	    engine == ATOMICQ_ENGINE_CPU || engine == choice_of(backend).engine)
		return 0;
	return aq_fail(-EOPNOTSUPP, "the %s backend has no %s engine", backend_name(backend), name);
}

static int check_needs(enum atomicq_backend backend, u64 unmet)
{
	for (size_t i = 0; i < AQ_COUNT(features); i++) {
		if (unmet & features[i].bit)
			return aq_fail(-EOPNOTSUPP, "the %s backend %s", backend_name(backend),
				       features[i].lacking);
	}
	return 0;
}

static int learn_limits(struct atomicq_device *device)
{
	const struct aq_backend *backend = device->backend;

	return backend->query(device, ATOMICQ_PARAM_FEATURES, &device->features) ?:
		       backend->query(device, ATOMICQ_PARAM_MAX_PACKET_BYTES, &device->max_packet_bytes) ?:
		       backend->query(device, ATOMICQ_PARAM_MAX_SLOTS, &device->max_slots)   ?:
		       backend->query(device, ATOMICQ_PARAM_MAX_FENCES, &device->max_fences) ?:
		       backend->query(device, ATOMICQ_PARAM_MAX_WORK, &device->max_work);
}

static int open_backend(enum atomicq_backend backend, struct atomicq_device_desc desc,
			struct atomicq_device **result)
{
	const struct choice choice = choice_of(backend);
	struct atomicq_device *device;
	int ret;

	desc.backend = backend;
	ret = check_needs(backend, desc.needs & ~choice.features);
	ret = ret ?: aq_device_check_engine(backend, desc.engine);
	ret = ret ?: choice.backend->open(&desc, &device);
	if (ret)
		return ret;

	aq_device_init(device, choice.backend);
	device->desc = desc;
	device->first_choice = choice.engine;

	ret = learn_limits(device) ?: check_needs(desc.backend, desc.needs & ~device->features);
	if (ret)
		aq_device_put(device);
	else
		*result = device;
	return ret;
}

static int open_first(const struct atomicq_device_desc *desc, struct atomicq_device **device)
{
	bool last_too = desc->needs & ATOMICQ_FEATURE_GPU || desc->engine == ATOMICQ_ENGINE_OPENCL;
	char passed[2 * AQ_ERROR_SIZE + 64] = "";

	for (size_t i = 0; i < AQ_COUNT(preferred) - !last_too; i++) {
		size_t used = strlen(passed);

		if (!open_backend(preferred[i], *desc, device)) {
			snprintf((*device)->why, sizeof((*device)->why),
				 "the first backend that meets the needs%s", passed);
			return 0;
		}
		snprintf(passed + used, sizeof(passed) - used, "; %s: %s",
			 backend_name(preferred[i]), atomicq_last_error());
	}
	return aq_fail(-ENODEV, "no backend meets the needs%s", passed);
}

static int check_desc(const struct atomicq_device_desc *desc)
{
	u32 unknown = desc->needs;

	for (size_t i = 0; i < AQ_COUNT(features); i++)
		unknown &= ~features[i].bit;
	if (unknown)
		return aq_fail(-EINVAL, "unknown needs %#x", unknown);
	if (!backend_name(desc->backend))
		return aq_fail(-EINVAL, "unknown backend %u", desc->backend);
	return aq_device_check_engine(ATOMICQ_BACKEND_AUTO, desc->engine) ?:
									    AQ_CHECK_RESERVED(desc);
}

int atomicq_device_open(const struct atomicq_device_desc *desc, struct atomicq_device **device)
{
	static const struct atomicq_device_desc defaults;
	const char *override = secure_getenv("ATOMICQ_BACKEND");
	const char *why = "the caller named it";
	AQ_DEFER_CANCEL;
	int backend, ret;

	if (!device)
		return aq_fail_null("device");
	*device = NULL;
	if (!desc)
		desc = &defaults;
	ret = check_desc(desc);
	if (ret)
		return ret;

	backend = desc->backend;
	if (backend == ATOMICQ_BACKEND_AUTO && override && *override) {
		why = "ATOMICQ_BACKEND names it";
		backend = atomicq_lookup(ATOMICQ_NAMES_BACKEND, override);
		if (backend < 0)
			return aq_fail(backend, "ATOMICQ_BACKEND: %s", atomicq_last_error());
	}
	if (backend == ATOMICQ_BACKEND_AUTO)
		return open_first(desc, device);

	ret = open_backend(backend, *desc, device);
	if (!ret)
		snprintf((*device)->why, sizeof((*device)->why), "%s", why);
	return ret;
}

int atomicq_opencl_device(uint64_t n, void **cl_device_id, char *name, size_t size)
{
	const struct aq_executor_ops *ops;
	AQ_DEFER_CANCEL;

	if (!cl_device_id || (size && !name))
		return aq_fail_null("cl_device_id or name");
	return aq_executor_ops(ATOMICQ_BACKEND_OPENCL, &ops) ?:
		       ops->list(n, cl_device_id, name, size, aq_thread_error());
}

void atomicq_device_close(struct atomicq_device *device)
{
	if (device && !aq_device_inherited(device))
		aq_device_put(device);
}

enum atomicq_backend atomicq_device_backend(const struct atomicq_device *device)
{
	return device ? device->desc.backend : ATOMICQ_BACKEND_AUTO;
}

const char *atomicq_device_name(const struct atomicq_device *device)
{
	return device ? device->name : "";
}

const char *atomicq_device_why(const struct atomicq_device *device)
{
	return device ? device->why : "";
}

int atomicq_device_query(struct atomicq_device *device, enum atomicq_param param, uint64_t *value)
{
	u64 answer;
	int ret;

	if (!value)
		return aq_fail_null("value");
	ret = aq_device_check(device) ?: device->backend->query(device, param, &answer);
	if (!ret)
		*value = answer;
	return ret;
}

int atomicq_device_scratch(struct atomicq_device *device, uint64_t *size)
{
	int ret = size ? aq_device_check(device) : aq_fail_null("size");

	if (!ret)
		*size = device->backend->scratch ? device->backend->scratch(device) : 0;
	return ret;
}
