// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "names.h"
#include "ops.h"

#define OP_NAME(id, name, ...) \
	[ATOMICQ_OP_##id] = #name,
#define TYPE_NAME(id, name, size) \
	[ATOMICQ_##id] = #name,

static const char *const op_names[] = { AQ_OPS(OP_NAME) };
static const char *const type_names[] = { AQ_TYPES(TYPE_NAME) };

static_assert(AQ_COUNT(op_names) == AQ_NR_OPS, "AQ_NR_OPS must follow the table");
static_assert(AQ_COUNT(type_names) == AQ_NR_TYPES, "AQ_NR_TYPES must follow the table");

const char *aq_op_name(unsigned int op)
{
	return op < AQ_NR_OPS ? op_names[op] : NULL;
}

const char *aq_type_name(unsigned int type)
{
	return type < AQ_NR_TYPES ? type_names[type] : NULL;
}
