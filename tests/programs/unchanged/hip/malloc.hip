// Blocks from the device's malloc, small and large, last from one kernel to the next.
#include "check.h"

__device__ int length_of(int i) { return i % 50 == 0 ? 2000 + i : 1 + i % 37; }

__device__ void make_block(int **blocks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    blocks[i] = static_cast<int *>(malloc(length_of(i) * sizeof(int)));
    for (int j = 0; j < length_of(i); j++) blocks[i][j] = i + j;
}

__device__ void check_and_free_block(int **blocks, int *good) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    bool is_intact = true;
    for (int j = 0; j < length_of(i); j++) is_intact &= blocks[i][j] == i + j;
    free(blocks[i]);
    int *one = new int(is_intact);
    atomicAdd(good, *one);
    delete one;
}

__global__ void make(int **blocks) { make_block(blocks); }

__global__ void check_and_free(int **blocks, int *good) { check_and_free_block(blocks, good); }

__global__ void make_and_free(int **blocks, int *good) {
    make_block(blocks);
    check_and_free_block(blocks, good);
}

int main() {
    int **blocks = allocate<int *>(512), *good = allocate<int>(1);
    for (int round = 1; round <= 2; round++) {
        make<<<4, 128>>>(blocks);
        check_and_free<<<4, 128>>>(blocks, good);
        REQUIRE(download(good, 1)[0] == 512 * round);
    }
}
