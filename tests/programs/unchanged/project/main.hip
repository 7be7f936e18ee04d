// Output: result 7, step 3, calls 3
#include "../hip/check.h"
#include "library.h"

static __device__ int result;

__global__ void store_root(float x);

int main() {
    store_root<<<1, 1>>>(13);
    int last = last_step(), own, count;
    HIP(hipMemcpyFromSymbol(&own, HIP_SYMBOL(result), sizeof own));
    HIP(hipMemcpyFromSymbol(&count, HIP_SYMBOL(calls), sizeof count));
    printf("result %d, step %d, calls %d\n", own, last, count);
}

// Clang 22 misnames a static variable in a kernel that comes before the host first uses it.
__global__ void store_root(float x) { result = roundf(step(sqrtf(step(x)))); }
