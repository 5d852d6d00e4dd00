/* SPDX-License-Identifier: GPL-2.0-only */
/* Every index type. Their numbers have a gap. */
#ifndef SELFTESTS_INDEX_TYPES_H
#define SELFTESTS_INDEX_TYPES_H

#include <atomicq/enums.h>

static const enum atomicq_index_type all_index_types[] = {
	ATOMICQ_INDEX_U32, ATOMICQ_INDEX_I32, ATOMICQ_INDEX_U64, ATOMICQ_INDEX_I64,
	ATOMICQ_INDEX_U8,  ATOMICQ_INDEX_I8,  ATOMICQ_INDEX_U16, ATOMICQ_INDEX_I16,
};

#endif /* SELFTESTS_INDEX_TYPES_H */
