/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The geometry of a packet: which bytes of which slots it names. */
#ifndef AQ_CORE_REACH_H
#define AQ_CORE_REACH_H

#include "job.h"

/* The size of a range that does not fit 64 bits. */
#define AQ_OVERFLOWED (~0ULL)

/**
 * struct aq_use - a range that a packet names, and that must lie inside its slot
 * @span: the range; may be empty
 * @width: of its elements, to which it must be aligned
 * @reached: false if the command touches none of it, or names the part it does
 * @subject: what to call it in a refusal
 */
struct aq_use {
	struct aq_span span;
	u8 width;
	bool reached;
	const char *subject;
};

struct aq_uses {
	unsigned int count;
	struct aq_use use[AQ_MAX_SPANS];
};

/* @packet's enums and slot numbers must be in range; its sizes need not be. */
void aq_packet_uses(const struct atomicq_pkt_header *packet, const struct aq_slot *slots,
		    struct aq_uses *uses);

/* Where in its slot a single atomic lands. Returns false if it is out of range. */
bool aq_atomic_offset(const struct atomicq_pkt_atomic *atomic, const struct aq_slot *slot,
		      u64 *offset);

/* 0 for ATOMICQ_DIM_NONE, and for what is no dim. */
unsigned int aq_dim_axes(u32 dim);

/* The image of a single atomic, or NULL. */
static inline const struct atomicq_pkt_image_atomic *
aq_image_atomic(const struct atomicq_pkt_atomic *atomic)
{
	if (atomic->header.kind != ATOMICQ_PKT_IMAGE_ATOMIC)
		return NULL;
	return (const struct atomicq_pkt_image_atomic *)atomic;
}

/* The longer form of a scatter's packet, or NULL. */
static inline const struct atomicq_pkt_sourced_scatter *
aq_sourced_scatter(const struct atomicq_pkt_scatter *scatter)
{
	if (scatter->header.size < sizeof(struct atomicq_pkt_sourced_scatter))
		return NULL;
	return (const struct atomicq_pkt_sourced_scatter *)scatter;
}

/* As AQ_ARRAY(), for either form. */
const struct atomicq_pkt_array *aq_packet_array(const struct atomicq_pkt_scatter *scatter,
						unsigned int n);

#endif /* AQ_CORE_REACH_H */
