// A captured graph with two branches, and one that is built node by node.
#include "check.h"

__global__ void add(int *values, int addend) { values[threadIdx.x] += addend + threadIdx.x; }

__global__ void multiply(int *product, const int *a, const int *b) { product[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x]; }

int main() {
    const int count = 100;
    int *a = allocate<int>(count), *b = allocate<int>(count), *product = allocate<int>(count), *result;
    HIP(hipHostMalloc(&result, count * sizeof(int)));
    hipStream_t trunk, branch;
    hipEvent_t fork, join;
    for (hipStream_t *stream : {&trunk, &branch}) HIP(hipStreamCreate(stream));
    for (hipEvent_t *event : {&fork, &join}) HIP(hipEventCreate(event));

    HIP(hipStreamBeginCapture(trunk, hipStreamCaptureModeGlobal));
    HIP(hipEventRecord(fork, trunk));
    HIP(hipStreamWaitEvent(branch, fork, 0));
    add<<<1, count, 0, trunk>>>(a, 1);
    add<<<1, count, 0, branch>>>(b, 2);
    HIP(hipEventRecord(join, branch));
    HIP(hipStreamWaitEvent(trunk, join, 0));
    multiply<<<1, count, 0, trunk>>>(product, a, b);
    HIP(hipMemcpyAsync(result, product, count * sizeof(int), hipMemcpyDeviceToHost, trunk));
    hipGraph_t graph;
    hipGraphExec_t instance;
    HIP(hipStreamEndCapture(trunk, &graph));
    HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    for (int round = 1; round <= 3; round++) {
        HIP(hipGraphLaunch(instance, trunk));
        HIP(hipStreamSynchronize(trunk));
        for (int i = 0; i < count; i++) REQUIRE(result[i] == round * (1 + i) * round * (2 + i));
    }

    HIP(hipGraphCreate(&graph, 0));
    hipGraphNode_t filled, added;
    hipMemsetParams fill = {};
    fill.dst = a, fill.elementSize = sizeof(int), fill.width = count, fill.height = 1, fill.value = 40;
    HIP(hipGraphAddMemsetNode(&filled, graph, nullptr, 0, &fill));
    int addend = 2;
    void *arguments[] = {&a, &addend};
    hipKernelNodeParams launch = {};
    launch.func = reinterpret_cast<void *>(add), launch.gridDim = 1, launch.blockDim = count, launch.kernelParams = arguments;
    HIP(hipGraphAddKernelNode(&added, graph, &filled, 1, &launch));
    HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    HIP(hipGraphLaunch(instance, trunk));
    HIP(hipStreamSynchronize(trunk));
    REQUIRE(download(a, count)[7] == 49);
}
