// Status: 1
// Output: out of bounds: write of 4 bytes at offset 400 of a device buffer, which has 400 bytes
// Output: stray.hip:8
// Output: in no buffer; that is the host's own memory
// Output: the host's memory is as it was
#include "check.h"

__global__ void fill(int *values) { values[threadIdx.x] = 1; }

__global__ void set(int *value) { *value = 1; }

int main() {
    fill<<<1, 101>>>(allocate<int>(100));
    static int on_host;
    set<<<1, 1>>>(&on_host);
    HIP(hipDeviceSynchronize());
    if (on_host == 0) puts("the host's memory is as it was");
}
