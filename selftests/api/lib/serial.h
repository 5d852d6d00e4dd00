/* SPDX-License-Identifier: GPL-2.0-only */
/* Judging an unordered scatter where the order shows, so that no one answer is right. */
#ifndef SELFTESTS_API_SERIAL_H
#define SELFTESTS_API_SERIAL_H

#include "scenario.h"

/* Without old values or a rule of its own, the orders of this many ops are tried one by one. */
#define SERIAL_MAX_TRIED 7

/*
 * Runs a scenario whose one command is an unordered scatter. Each element must end
 * as some order of its ops leaves it, with the old values of that same order; or,
 * where float ops may be regrouped, within the rounding bound. All other bytes,
 * and the status, must be the model's.
 */
void serial_check(struct scenario *scenario);

/* Whether serial_check() can judge any number of ops on one element. */
bool serial_checks_any_length(enum atomicq_op op, enum atomicq_type type, bool olds);

#endif /* SELFTESTS_API_SERIAL_H */
