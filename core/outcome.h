/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What running a job finds out about its indices. */
#ifndef AQ_CORE_OUTCOME_H
#define AQ_CORE_OUTCOME_H

#include "base.h"

/* The fields are those of struct atomicq_pkt_status. The last two are 0 unless @skipped is not. */
struct aq_outcome {
	u64 skipped;
	u64 dropped;
	u64 first_position;
	u32 first_command;
};

/*
 * The released structs that carry an outcome, in the ioctls, the ring and the
 * library, each spell it out under the same names. This copies between any two.
 */
#define AQ_OUTCOME_COPY(to, from)					\
	do {								\
		(to)->skipped = (from)->skipped;			\
		(to)->dropped = (from)->dropped;			\
		(to)->first_position = (from)->first_position;		\
		(to)->first_command = (from)->first_command;		\
	} while (0)

#endif /* AQ_CORE_OUTCOME_H */
