// Status: 1
// Output: out of bounds: write of 4 bytes at offset 4 of a device buffer
// Output: printed 300 of 300
// Output: the waiting kernel has ended
// Output: write of 4 bytes at 0x
// After a fault, other waves finish their host calls and do not wait for ever, and memory that is gone is not touched.
#include <sys/mman.h>

#include "check.h"

// There are more launches than the buffer for host calls has packets.
__global__ void print_or_stray(int *count) {
    if (threadIdx.x == 0) atomicAdd(count, printf("%d\n", 7) == 2);
    if (threadIdx.x == 64) count[1] = 0;
}

__global__ void wait_or_stray(int *flag, int *spins) {
    if (blockIdx.x == 1) flag[1] = 0, atomicExch(flag, 1);
    for (int seen = 0; atomicAdd(flag, 0) == 0;) seen += atomicAdd(spins, 1 + seen % 2);
}

__global__ void set(int *value) { *value = 1; }

int main() {
    int *count = allocate<int>(1);
    for (int launch = 0; launch < 300; launch++) print_or_stray<<<1, 128>>>(count);
    printf("printed %d of 300\n", download(count, 1)[0]);

    wait_or_stray<<<2, 1>>>(allocate<int>(1), count);
    HIP(hipDeviceSynchronize());
    puts("the waiting kernel has ended");

    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    HIP(hipHostRegister(page, 4096, hipHostRegisterMapped));
    munmap(page, 4096);
    set<<<1, 1>>>(static_cast<int *>(page));
    HIP(hipDeviceSynchronize());
}
