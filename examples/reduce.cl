// Each work-group of 256 sums its part of the input through LDS.
#define GROUP 256

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void reduce(global const uint *values, uint count, global uint *sums) {
    local uint partial[GROUP];
    uint own = get_local_id(0), i = get_global_id(0);
    partial[own] = i < count ? values[i] : 0;
    for (uint half_width = GROUP / 2; half_width > 0; half_width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < half_width)
            partial[own] += partial[own + half_width];
    }
    if (own == 0)
        sums[get_group_id(0)] = partial[0];
}
