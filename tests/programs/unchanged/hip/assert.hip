// Status: 134
// Output: assertion `threadIdx.x < limit' failed
// Output: wavesmith: error: the kernel trapped
#include <cassert>

#include "check.h"

__global__ void require_below(unsigned limit) { assert(threadIdx.x < limit); }

int main() {
    require_below<<<1, 8>>>(8);
    HIP(hipDeviceSynchronize());
    require_below<<<1, 8>>>(7);
    HIP(hipDeviceSynchronize());
}
