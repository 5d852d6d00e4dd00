/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef AQ_CORE_NAMES_H
#define AQ_CORE_NAMES_H

#include "base.h"

AQ_BEGIN_C

/* NULL for an unknown value. */
const char *aq_op_name(unsigned int op);
const char *aq_type_name(unsigned int type);

AQ_END_C

#endif /* AQ_CORE_NAMES_H */
