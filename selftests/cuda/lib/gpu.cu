// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <sys/mman.h>

#include <cuda.h>

#include "check.cuh"
#include "gpu.h"

/* Linking to the driver would keep the tests from starting, and so from skipping, without one. */
#define DRIVER(name, ...) REQUIRE(!((decltype(&name))driver_call(QUOTE(name)))(__VA_ARGS__))
/* By now cuda.h has renamed the call to its current version. */
#define QUOTE(name) #name

static constexpr uint64_t GATE_LIMIT_NS = 10000000000;

struct gpu_gate {
	volatile bool open;
	volatile bool expired;
};

static void *driver_call(const char *name)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	void *call = driver ? dlsym(driver, name) : NULL;
	int count;

	REQUIRE(call);
	/* Starts the driver, and makes no context current. */
	CUDA(cudaGetDeviceCount(&count));
	return call;
}

void *gpu_alloc(enum gpu_memory kind, size_t size)
{
	void *memory;

	switch (kind) {
	case GPU_DEVICE:
		CUDA(cudaMalloc(&memory, size));
		break;
	case GPU_POOLED:
		CUDA(cudaMallocAsync(&memory, size, 0));
		break;
	case GPU_MANAGED:
		CUDA(cudaMallocManaged(&memory, size));
		break;
	case GPU_PINNED:
		CUDA(cudaMallocHost(&memory, size));
		return memset(memory, 0, size);
	default:
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);
		REQUIRE(memory != MAP_FAILED);
		if (kind == GPU_REGISTERED)
			CUDA(cudaHostRegister(memory, size, cudaHostRegisterDefault));
		return memory;
	}
	CUDA(cudaMemset(memory, 0, size));
	gpu_stream_wait(NULL);
	return memory;
}

void *gpu_alloc_on(void *stream, size_t size)
{
	void *memory;

	CUDA(cudaMallocAsync(&memory, size, (cudaStream_t)stream));
	return memory;
}

void gpu_copy(void *to, const void *from, size_t size)
{
	CUDA(cudaMemcpy(to, from, size, cudaMemcpyDefault));
	/* A copy to the GPU may return before it has arrived. */
	gpu_stream_wait(NULL);
}

uint32_t gpu_read_u32(const uint32_t *from)
{
	uint32_t value;

	gpu_copy(&value, from, sizeof(value));
	return value;
}

bool gpu_register_read_only(void *memory, size_t size)
{
	int supported;

	CUDA(cudaDeviceGetAttribute(&supported, cudaDevAttrHostRegisterReadOnlySupported, 0));
	if (supported)
		CUDA(cudaHostRegister(memory, size, cudaHostRegisterReadOnly));
	return supported;
}

void *gpu_map_in_parts(size_t *part)
{
	CUmemAllocationProp properties = {};
	CUdeviceptr start;

	CUDA(cudaSetDevice(0));
	properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
	properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	DRIVER(cuMemGetAllocationGranularity, part, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
	DRIVER(cuMemAddressReserve, &start, 4 * *part, 0, 0, 0);

	for (int i = 0; i < 3; i++) {
		const CUmemAccessDesc access = { properties.location,
						 i < 2 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE :
							 CU_MEM_ACCESS_FLAGS_PROT_READ };
		CUmemGenericAllocationHandle handle;

		DRIVER(cuMemCreate, &handle, *part, &properties, 0);
		DRIVER(cuMemMap, start + i * *part, *part, 0, handle, 0);
		DRIVER(cuMemSetAccess, start + i * *part, *part, &access, 1);
	}
	return (void *)start;
}

void gpu_synchronize(void)
{
	CUDA(cudaDeviceSynchronize());
}

void *gpu_context(void)
{
	CUcontext context;

	DRIVER(cuCtxGetCurrent, &context);
	return context;
}

void gpu_context_set(void *context)
{
	DRIVER(cuCtxSetCurrent, (CUcontext)context);
}

void *gpu_context_create(void)
{
	CUcontext context;

#if CUDA_VERSION >= 13000
	CUctxCreateParams parameters = {};

	DRIVER(cuCtxCreate, &context, &parameters, 0, 0);
#else
	DRIVER(cuCtxCreate, &context, 0, 0);
#endif
	return context;
}

void *gpu_small_context_create(void)
{
	CUdevResource all, some;
	CUdevResourceDesc description;
	unsigned int parts = 1;
	CUgreenCtx green;
	CUcontext context;
	int version;

	CUDA(cudaDriverGetVersion(&version));
	if (version < 12040)
		return NULL;
	DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
	DRIVER(cuDevSmResourceSplitByCount, &some, &parts, &all, nullptr, 0, 16);
	DRIVER(cuDevResourceGenerateDesc, &description, &some, 1);
	DRIVER(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
	DRIVER(cuCtxFromGreenCtx, &context, green);
	return context;
}

void *gpu_stream_create(void)
{
	cudaStream_t stream;

	CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	return stream;
}

void gpu_stream_wait(void *stream)
{
	CUDA(cudaStreamSynchronize((cudaStream_t)stream));
}

static __global__ void double_word(uint32_t *word)
{
	*word *= 2;
}

void gpu_double(void *stream, uint32_t *word)
{
	double_word<<<1, 1, 0, (cudaStream_t)stream>>>(word);
	CUDA(cudaGetLastError());
}

static __device__ uint64_t now_ns()
{
	uint64_t time;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
	return time;
}

static __global__ void hold(struct gpu_gate *gate)
{
	const uint64_t start = now_ns();

	while (!gate->open) {
		if (now_ns() - start > GATE_LIMIT_NS) {
			gate->expired = true;
			return;
		}
	}
}

struct gpu_gate *gpu_gate_close(void *stream)
{
	auto *gate = (struct gpu_gate *)gpu_alloc(GPU_PINNED, sizeof(struct gpu_gate));

	hold<<<1, 1, 0, (cudaStream_t)stream>>>(gate);
	CUDA(cudaGetLastError());
	return gate;
}

void gpu_gate_open(struct gpu_gate *gate)
{
	/* compute-sanitizer makes waits of its own. */
	if (gate->expired && !test_wrapped())
		TEST_FAIL("a call waited for a stream that was held up");
	gate->open = true;
}

void gpu_capture_begin(void *stream)
{
	CUDA(cudaStreamBeginCapture((cudaStream_t)stream, cudaStreamCaptureModeGlobal));
}

void *gpu_capture_end(void *stream)
{
	cudaGraphExec_t executable;
	cudaGraph_t graph;

	CUDA(cudaStreamEndCapture((cudaStream_t)stream, &graph));
	CUDA(cudaGraphInstantiate(&executable, graph));
	CUDA(cudaGraphDestroy(graph));
	return executable;
}

void gpu_replay(void *graph, void *stream)
{
	CUDA(cudaGraphLaunch((cudaGraphExec_t)graph, (cudaStream_t)stream));
	gpu_stream_wait(stream);
}
