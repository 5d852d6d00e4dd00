// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "names.h"
#include "ops.h"

#define OP_NAME(id, name, ...) case ATOMICQ_OP_##id: return #name;
#define TYPE_NAME(id, name, ...) case ATOMICQ_##id: return #name;

/* These switch on the enums, so that the compiler names a value which has no row in its table. */
const char *aq_op_name(unsigned int op)
{
	switch ((enum atomicq_op)op) {
	AQ_OPS(OP_NAME)
	}
	return NULL;
}

const char *aq_type_name(unsigned int type)
{
	switch ((enum atomicq_type)type) {
	AQ_TYPES(TYPE_NAME)
	}
	return NULL;
}
