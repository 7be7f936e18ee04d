// Status: 1
// Output: at offset 0 of a buffer that was freed
// Output: out of bounds: write of 4 bytes at offset 400 of a device buffer, which has 400 bytes
// Output: stray.hip:9
// Output: in no buffer; that is the host's own memory
// Output: the host's memory is as it was
#include "check.h"

__global__ void fill(int *values) { values[threadIdx.x] = 1; }

__global__ void set(int *value) { *value = 1; }

__global__ void clear(int *value) { *value = 0; }

int main() {
    int *freed;
    HIP(hipMalloc(&freed, sizeof(int)));
    HIP(hipFree(freed));
    clear<<<1, 1>>>(freed);
    fill<<<1, 101>>>(allocate<int>(100));
    static int on_host;
    set<<<1, 1>>>(&on_host);
    HIP(hipDeviceSynchronize());
    if (on_host == 0) puts("the host's memory is as it was");
}
