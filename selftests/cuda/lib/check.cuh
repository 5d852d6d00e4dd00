/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_CHECK_CUH
#define SELFTESTS_CHECK_CUH

#include <cuda_runtime.h>

#include "selftests/common/test.h"

#define CUDA(call)                                                              \
	do {                                                                    \
		const cudaError_t status = (call);                              \
                                                                                \
		if (status)                                                     \
			TEST_FAIL("%s: %s", #call, cudaGetErrorString(status)); \
	} while (0)

#endif /* SELFTESTS_CHECK_CUH */
