#include "library.h"

__device__ int calls;
// The main file has a static variable of the same name.
static __device__ int result;

__device__ float step(float x) {
    atomicAdd(&calls, 1);
    return x + STEP;
}

static __global__ void store_step();

int last_step() {
    store_step<<<1, 1>>>();
    int value = 0;
    return hipMemcpyFromSymbol(&value, HIP_SYMBOL(result), sizeof value) == hipSuccess ? value : -1;
}

static __global__ void store_step() { result = step(0); }
