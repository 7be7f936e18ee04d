// Output: lane 0 of 3: -1 18446744073709551615 0.250 [  text] a string that takes more than the seven words of one call
// Output: lane 2 of 3: -3 18446744073709551613 2.250 [  text] a string that takes more than the seven words of one call
// Output: all 1200 returned 6
#include "check.h"

__global__ void greet() {
    int i = threadIdx.x;
    printf("lane %d of %u: %d %llu %.3f [%*s] %s\n", i, unsigned(blockDim.x), ~i, ~0ull - i, i + 0.25f, 6, "text",
           "a string that takes more than the seven words of one call");
}

// There are more waves than the device holds.
__global__ void count_lengths(int *count) { atomicAdd(count, printf("%05d\n", int(blockIdx.x)) == 6); }

int main() {
    greet<<<1, 3>>>();
    int *count = allocate<int>(1);
    count_lengths<<<600, 2>>>(count);
    printf("all %d returned 6\n", download(count, 1)[0]);
}
