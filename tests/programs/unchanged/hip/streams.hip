// Streams run side by side, and events and callbacks order them.
#include "check.h"

__global__ void wait_for(int *flag, int *seen) {
    while (atomicAdd(flag, 0) == 0) {}
    *seen = 1;
}

__global__ void raise_flag(int *flag) { atomicExch(flag, 1); }

__global__ void scale_and_add(int *values, int factor, int addend) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = values[i] * factor + addend;
}

int main() {
    hipStream_t first, second;
    HIP(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
    HIP(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
    int *flags = allocate<int>(2);
    const int count = 4096;
    int *values = allocate<int>(count);
    HIP(hipDeviceSynchronize());

    // The first kernel ends only if the second runs meanwhile.
    wait_for<<<1, 1, 0, first>>>(flags, flags + 1);
    REQUIRE(hipStreamQuery(first) == hipErrorNotReady);
    raise_flag<<<1, 1, 0, second>>>(flags);
    HIP(hipStreamSynchronize(first));
    REQUIRE(download(flags, 2)[1] == 1);

    hipEvent_t start, handed_over, end;
    for (hipEvent_t *event : {&start, &handed_over, &end}) HIP(hipEventCreate(event));
    HIP(hipEventRecord(start, first));
    int expected = 0;
    for (int round = 0; round < 10; round++) {
        hipStream_t stream = round % 2 ? second : first;
        HIP(hipStreamWaitEvent(stream, round ? handed_over : start, 0));
        scale_and_add<<<count / 256, 256, 0, stream>>>(values, 3, round);
        HIP(hipEventRecord(handed_over, stream));
        expected = expected * 3 + round;
    }
    static int *copy;
    HIP(hipHostMalloc(&copy, count * sizeof(int)));
    HIP(hipMemcpyAsync(copy, values, count * sizeof(int), hipMemcpyDeviceToHost, second));
    int seen_by_callback = 0;
    auto callback = [](hipStream_t, hipError_t, void *seen) { *static_cast<int *>(seen) = copy[count - 1]; };
    HIP(hipStreamAddCallback(second, callback, &seen_by_callback, 0));
    HIP(hipEventRecord(end, second));
    HIP(hipEventSynchronize(end));
    REQUIRE(seen_by_callback == expected);
    for (int i = 0; i < count; i++) REQUIRE(copy[i] == expected);
    float milliseconds;
    HIP(hipEventElapsedTime(&milliseconds, start, end));
    REQUIRE(milliseconds > 0 && milliseconds < 600000);
}
