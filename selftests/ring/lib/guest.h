/* SPDX-License-Identifier: GPL-2.0-only */
/* Plays the module's side of <atomicq/ring.h>, on an aperture that an engine has laid out. */
#ifndef SELFTESTS_RING_GUEST_H
#define SELFTESTS_RING_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <atomicq/ring.h>

struct guest {
	struct atomicq_ring_header *header; /* the start of the aperture */
	struct atomicq_ring_layout layout;
	struct atomicq_ring_stamp stamp; /* of the latest request */
	char *heap;
};

/* Offers a module generation, without waiting for the engine to accept it. */
void guest_offer(struct guest *guest, void *aperture, uint64_t generation);
bool guest_accepted(const struct guest *guest);

/* The entry of the latest request. */
struct atomicq_ring_request *guest_entry(const struct guest *guest);
/* Publishes @request, whose stamp is ignored. */
void guest_send(struct guest *guest, const struct atomicq_ring_request *request);
/* False while the latest request has no answer. */
bool guest_receive(const struct guest *guest, struct atomicq_ring_completion *answer);

/* Where the sample request has its things. */
#define SAMPLE_OLDS 0
#define SAMPLE_WINDOW 256
#define SAMPLE_WINDOW_SIZE 64
#define SAMPLE_START 4096 /* of the window, in its buffer */
#define SAMPLE_DEVICE_ID 7
#define SAMPLE_SIZE 32 /* of the device buffer, and of the local one */

enum {
	SAMPLE_STAGED = 1,
	SAMPLE_DEVICE,
	SAMPLE_LOCAL
};

/*
 * The body of a job with a slot of each kind. It adds 5 to the first u32 of each,
 * in that order, and then counts the window's last four words, as indices, into
 * its second and third.
 */
struct sample {
	struct atomicq_ring_slot slots[3];
	struct atomicq_pkt_atomic atomics[3];
	struct atomicq_pkt_scatter scatter;
};

/* Makes @request that job, inline, and returns its body. */
struct sample *sample_request(struct atomicq_ring_request *request);

#endif /* SELFTESTS_RING_GUEST_H */
