// Flags: -O0
// The device libraries choose their instructions by branching on the processor, which even -O0 must fold.
#include "check.h"

__global__ void time_allocation(long long *result) {
    long long start = wall_clock64();
    free(malloc(4));
    *result = wall_clock64() - start;
}

int main() {
    long long *result = allocate<long long>(1);
    time_allocation<<<1, 1>>>(result);
    REQUIRE(download(result, 1)[0] > 0);
}
