/* SPDX-License-Identifier: MIT */
/* The ways to run a scatter on the GPU. Each has a file of its name, and choose.cu picks one. */
#ifndef AQ_CUDA_SCATTER_STRATEGY_H
#define AQ_CUDA_SCATTER_STRATEGY_H

/* clang-format off */
#define AQ_SCATTER_STRATEGIES(X)	\
	X(ELEMENTWISE,	"elementwise")	\
	X(DIRECT,	"direct")	\
	X(FETCH_ADD,	"fetch_add")	\
	X(COMBINE,	"combine")	\
	X(SHADOW,	"shadow")	\
	X(PARTITION,	"partition")	\
	X(ROWS,		"rows")		\
	X(FOLD,		"fold")		\
	X(ROW_FOLD,	"row_fold")	\
	X(SCAN,		"scan")		\
	X(EXACT,	"exact")

#define AQ_SCATTER_STRATEGY_ID(id, name) AQ_STRATEGY_##id,

enum aq_scatter_strategy {
	AQ_SCATTER_STRATEGIES(AQ_SCATTER_STRATEGY_ID)
	AQ_NR_SCATTER_STRATEGIES
};
/* clang-format on */

#endif /* AQ_CUDA_SCATTER_STRATEGY_H */
