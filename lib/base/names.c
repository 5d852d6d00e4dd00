// SPDX-License-Identifier: MIT
/* The names of the public enums' values, and the facts that go with them. */

#include <stdio.h>
#include <strings.h>

#include "core/names.h"
#include "core/ops.h"
#include "core/reach.h"
#include "core/route.h"
#include "lib/base/error.h"

static const char *const modes[] = { "ordered", "unordered", "exact" };
static const char *const scopes[] = { "device", "system", "work_item", "sub_group", "work_group" };
static const char *const orders[] = { "relaxed", "acquire", "release", "acq_rel", "seq_cst" };
static const char *const bounds[] = { "error", "drop" };
static const char *const dims[] = {
	"none", "1d", "1darray", "2d", "2darray", "3d", "cube", "2dmsaa", "2darraymsaa",
};
static const char *const backends[] = { "auto", "cpu", "cuda", "kernel", "opencl" };
static const char *const engines[] = { "auto", "cpu", "ring", "cuda", "opencl" };
static const char *const reasons[] = {
	"default",   "demanded",   "no_engine",	  "engine_lost", "system_scope",
	"too_large", "cpu_buffer", "unsupported", "sparse",
};
static_assert(AQ_COUNT(reasons) == AQ_NR_REASONS, "each reason has a name");

static const struct {
	const char *noun;
	const char *const *names;
	size_t count;
} lists[] = {
	[ATOMICQ_NAMES_TYPE] = { "type", NULL, 0 },
	[ATOMICQ_NAMES_OP] = { "op", NULL, 0 },
	[ATOMICQ_NAMES_MODE] = { "mode", modes, AQ_COUNT(modes) },
	[ATOMICQ_NAMES_SCOPE] = { "scope", scopes, AQ_COUNT(scopes) },
	[ATOMICQ_NAMES_ORDER] = { "memory order", orders, AQ_COUNT(orders) },
	[ATOMICQ_NAMES_BOUNDS] = { "bounds rule", bounds, AQ_COUNT(bounds) },
	[ATOMICQ_NAMES_DIM] = { "dim", dims, AQ_COUNT(dims) },
	[ATOMICQ_NAMES_BACKEND] = { "backend", backends, AQ_COUNT(backends) },
	[ATOMICQ_NAMES_ENGINE] = { "engine", engines, AQ_COUNT(engines) },
	[ATOMICQ_NAMES_REASON] = { "reason", reasons, AQ_COUNT(reasons) },
};

const char *atomicq_version(void)
{
	return AQ_VERSION;
}

const char *atomicq_name(enum atomicq_names names, int value)
{
	if (names >= AQ_COUNT(lists) || value < 0)
		return NULL;
	if (names == ATOMICQ_NAMES_TYPE)
		return aq_type_name(value);
	if (names == ATOMICQ_NAMES_OP)
		return aq_op_name(value);
	return (size_t)value < lists[names].count ? lists[names].names[value] : NULL;
}

int atomicq_lookup(enum atomicq_names names, const char *name)
{
	const char *known;

	if (names >= AQ_COUNT(lists))
		return aq_fail(-EINVAL, "unknown list of names %u", names);
	if (!name)
		return aq_fail_null("name");
	for (int value = 0; (known = atomicq_name(names, value)); value++) {
		if (!strcasecmp(known, name))
			return value;
	}

	aq_fail(-EINVAL, "unknown %s '%.32s'; expected one of", lists[names].noun, name);
	for (int value = 0; (known = atomicq_name(names, value)); value++)
		aq_fail(-EINVAL, "%s %s", atomicq_last_error(), known);
	return -EINVAL;
}

int atomicq_type_size(enum atomicq_type type)
{
	if (!aq_type_name(type))
		return aq_fail(-EINVAL, "unknown type %u", type);
	return (int)aq_type_size(type);
}

int atomicq_type_kind(enum atomicq_type type)
{
	int ret = atomicq_type_size(type);

	if (ret < 0)
		return ret;
	if (aq_type_is_float(type))
		return ATOMICQ_KIND_FLOAT;
	if (aq_type_is_signed(type))
		return ATOMICQ_KIND_SIGNED;
	return aq_type_is_unsigned(type) ? ATOMICQ_KIND_UNSIGNED : ATOMICQ_KIND_BITS;
}

int atomicq_dim_axes(enum atomicq_dim dim)
{
	if (dim >= AQ_COUNT(dims))
		return aq_fail(-EINVAL, "unknown dim %u", dim);
	return (int)aq_dim_axes(dim);
}

int atomicq_op_operands(enum atomicq_op op, enum atomicq_type type)
{
	int ret = atomicq_type_size(type);

	if (ret < 0)
		return ret;
	if (!aq_op_name(op))
		return aq_fail(-EINVAL, "unknown op %u", op);
	if (!aq_op_supports(op, type))
		return aq_fail(-EINVAL, "%s is not defined on %s", aq_op_name(op),
			       aq_type_name(type));
	return (int)aq_op_operands(op);
}
