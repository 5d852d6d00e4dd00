/* SPDX-License-Identifier: MIT */
/* The strategies that choose.cu picks among. */
#ifndef AQ_CUDA_SCATTER_CHOOSE_CUH
#define AQ_CUDA_SCATTER_CHOOSE_CUH

#include "batch.cuh"

extern const aq_strategy aq_elementwise_strategy;
extern const aq_strategy aq_direct_strategy;
extern const aq_strategy aq_fetch_add_strategy;
extern const aq_strategy aq_combine_strategy;
extern const aq_strategy aq_shadow_strategy;
extern const aq_strategy aq_partition_strategy;
extern const aq_strategy aq_rows_strategy;
extern const aq_strategy aq_fold_strategy;
extern const aq_strategy aq_row_fold_strategy;
extern const aq_strategy aq_scan_strategy;
extern const aq_strategy aq_exact_strategy;

bool aq_direct_supports(const aq_batch &batch);
bool aq_scan_supports(const aq_batch &batch);

#endif /* AQ_CUDA_SCATTER_CHOOSE_CUH */
