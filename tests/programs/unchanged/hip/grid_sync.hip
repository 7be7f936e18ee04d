// A cooperative launch, as large as the device allows, passes values round the grid.
#include "check.h"

#include <hip/hip_cooperative_groups.h>

__global__ void rotate(int *values, int rounds) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int i = grid.thread_rank(), value = i;
    for (int round = 0; round < rounds; round++) {
        values[i] = value;
        grid.sync();
        value = values[(i + blockDim.x + 1) % grid.size()];
        grid.sync();
    }
    values[i] = value;
}

int main() {
    int block = 128, rounds = 3, units, blocks_per_unit;
    HIP(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
    HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_unit, rotate, block, 0));
    int blocks = units * blocks_per_unit, count = blocks * block;
    REQUIRE(blocks > 16);
    int *values = allocate<int>(count);
    void *arguments[] = {&values, &rounds};
    for (int launch = 0; launch < 2; launch++) {
        HIP(hipLaunchCooperativeKernel(reinterpret_cast<void *>(rotate), blocks, block, arguments, 0, nullptr));
        std::vector<int> result = download(values, count);
        for (int i = 0; i < count; i++) REQUIRE(result[i] == (i + rounds * (block + 1)) % count);
    }
}
