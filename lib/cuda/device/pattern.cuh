/* SPDX-License-Identifier: MIT */
#ifndef AQ_CUDA_DEVICE_PATTERN_CUH
#define AQ_CUDA_DEVICE_PATTERN_CUH

#include "base.cuh"
#include "core/command.h"

/* What a fill leaves in each aligned 16 bytes. */
union aq_pattern {
	u8 bytes[16];
	uint4 vector;
};

static inline union aq_pattern aq_fill_pattern(const struct aq_fill *fill)
{
	const u8 *value = (const u8 *)&fill->value;
	union aq_pattern pattern;

	for (unsigned int i = 0; i < sizeof(pattern); i++)
		pattern.bytes[i] = value[(i - fill->dst) & (fill->width - 1)];
	return pattern;
}

#endif /* AQ_CUDA_DEVICE_PATTERN_CUH */
