// An ordinary HIP program with a bug that a GPU lets pass. docs/tutorial.md finds it.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <vector>

__global__ void square(float *values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= count) values[i] *= values[i];
}

int main() {
    const int count = 1000, bytes = count * sizeof(float);
    std::vector<float> values(count, 3);
    float *on_device;
    if (hipMalloc(&on_device, bytes) != hipSuccess) return 2;
    if (hipMemcpy(on_device, values.data(), bytes, hipMemcpyHostToDevice) != hipSuccess) return 2;
    square<<<(count + 255) / 256, 256>>>(on_device, count);
    if (hipMemcpy(values.data(), on_device, bytes, hipMemcpyDeviceToHost) != hipSuccess) return 2;
    printf("%g\n", values[0]);
}
