// SPDX-License-Identifier: MIT
/* The rare half of sums.h: an add has rounded. */
#include "lib/cpu/sums.h"

#ifdef __x86_64__

AVX2 void aq_sums_keep(struct aq_sums *sums, u64 at, __m256d before, __m256d x)
{
	__m256d error = _mm256_and_pd(aq_add_rounds(before, x), aq_add_error(before, x));
	__m256d low, lost;

	if (!sums->rounded)
		memset(sums->low, 0, sums->size * sizeof(*sums->low));
	sums->rounded = true;

	low = _mm256_loadu_pd(sums->low + at);
	lost = aq_add_rounds(low, error);
	sums->lost |= _mm256_movemask_pd(lost);
	/* A lane of all ones is a NaN. */
	_mm256_storeu_pd(sums->low + at, _mm256_or_pd(low + error, lost));
}

#endif
