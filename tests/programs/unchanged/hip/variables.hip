// Device, constant and managed variables, a table of functions, and a constructor's virtual calls.
#include "check.h"

__device__ int counter = 7;
static __device__ float history[4];
__constant__ int weights[3] = {1, 1, 1};
__managed__ long total = 100;

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*operations[2])(int) = {twice, square};

struct Shape {
    __device__ virtual int area() const { return 0; }
};

struct Square : Shape {
    int side;
    __device__ explicit Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__device__ __noinline__ int area_of(const Shape &shape) { return shape.area(); }

__global__ void update() {
    int i = threadIdx.x;
    atomicAdd(&counter, weights[i]);
    history[i + 1] = operations[i % 2](i + 3) + area_of(Square(i));
    if (i == 0) total += 11;
}

int main() {
    const int new_weights[3] = {10, 20, 30};
    HIP(hipMemcpyToSymbol(HIP_SYMBOL(weights), new_weights, sizeof new_weights));
    total += 1000;
    update<<<1, 3>>>();
    int seen;
    HIP(hipMemcpyFromSymbol(&seen, HIP_SYMBOL(counter), sizeof seen));
    REQUIRE(seen == 67 && total == 1111);
    float *address;
    size_t bytes;
    HIP(hipGetSymbolAddress(reinterpret_cast<void **>(&address), HIP_SYMBOL(history)));
    HIP(hipGetSymbolSize(&bytes, HIP_SYMBOL(history)));
    REQUIRE(bytes == 16 && download(address, 4) == std::vector<float>({0, 6, 17, 14}));
}
