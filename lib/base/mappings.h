/* SPDX-License-Identifier: MIT */
/* What the process's mappings allow. */
#ifndef AQ_BASE_MAPPINGS_H
#define AQ_BASE_MAPPINGS_H

#include "lib/base/error.h"

AQ_BEGIN_C

/* Refuses a range that the CPU cannot read throughout or, if @writable, write. */
int aq_mappings_check(const void *memory, u64 size, bool writable, struct aq_error *error);

AQ_END_C

#endif /* AQ_BASE_MAPPINGS_H */
