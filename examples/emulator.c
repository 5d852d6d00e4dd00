// SPDX-License-Identifier: MIT
/*
 * The two calls that need no device, as an emulator or an OpenCL runtime would use
 * them: atomicq_compute() for a GPU's exact answer to one op, and atomicq_apply()
 * for the same op on memory that several threads share.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "example.h"

#define THREADS 4
#define ADDS 500
#define F16_ONE 0x3c00
#define F16_2000 0x67d0

static const struct atomicq_value unused;

/* Two halves of one word, as a guest program might pack them. */
static _Alignas(4) struct {
	uint16_t sum; /* an f16 */
	uint16_t calls;
} guest;

static void show(enum atomicq_op op, enum atomicq_type type, uint64_t memory, uint64_t operand,
		 uint64_t expected, const char *remark)
{
	int digits = 2 * atomicq_type_size(type);
	struct atomicq_value result;

	check(atomicq_compute(op, type, (struct atomicq_value){ memory },
			      (struct atomicq_value){ operand }, unused, &result));
	printf("%s.%s %0*" PRIx64 " %0*" PRIx64 " -> %0*" PRIx64 ": %s\n",
	       atomicq_name(ATOMICQ_NAMES_OP, op), atomicq_name(ATOMICQ_NAMES_TYPE, type), digits,
	       memory, digits, operand, digits, result.lo, remark);
	if (result.lo != expected)
		errx(1, "that should have been %" PRIx64, expected);
}

static void *guest_thread(void *argument)
{
	for (int i = 0; i < ADDS; i++) {
		check(atomicq_apply(ATOMICQ_OP_ADD, ATOMICQ_F16, &guest.sum,
				    (struct atomicq_value){ F16_ONE }, unused,
				    ATOMICQ_ORDER_RELAXED, NULL));
		/* The op above touches only its own two bytes, so this can race it. */
		__atomic_fetch_add(&guest.calls, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	show(ATOMICQ_OP_ADD, ATOMICQ_F32, 1, 1, 2, "IEEE keeps subnormals");
	show(ATOMICQ_OP_ADD_FTZ, ATOMICQ_F32, 1, 1, 0, "NVIDIA's atomic add flushes them");
	show(ATOMICQ_OP_MAX, ATOMICQ_F16, F16_ONE, 0x7e00, F16_ONE, "a number beats a NaN");
	show(ATOMICQ_OP_MAXIMUM, ATOMICQ_F16, F16_ONE, 0x7e00, 0x7fff, "a NaN beats a number");
	show(ATOMICQ_OP_INC_WRAP, ATOMICQ_U32, 7, 7, 0, "the counter wraps at its bound");

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, guest_thread, NULL))
			errx(1, "cannot start a thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	printf("%d threads added 1.0 to an f16 %d times in all: %04x\n", THREADS, guest.calls,
	       guest.sum);
	if (guest.sum != F16_2000 || guest.calls != THREADS * ADDS)
		errx(1, "an update was lost");
	return 0;
}
