// Everyday bugs of OpenCL kernels, with `-DBUG=1`, and their corrected twins, with `-DBUG=0`.
// A comment `bug NAME: CHECK` marks the line that the report must name.
// Each kernel runs as four work-groups of 256, and each buffer has 1000 floats.
#define N 1000
#define GROUP 256
#define KERNEL(name) kernel void name(global float *out, global float *in)
#define ID ((int)get_global_id(0))
#define LOCAL_ID ((int)get_local_id(0))
#define INPUT (ID < N ? in[ID] + ID : 0)

KERNEL(rounded_up_grid) {
  if (BUG || ID < N) out[ID] = 1;  // bug rounded_up_grid: out-of-bounds
}

KERNEL(swapped_buffers) {
  if (ID < N) (BUG ? in : out)[ID] = 2 * in[ID];  // bug swapped_buffers: read-only
}

KERNEL(transpose) {
  local float tile[16][17];
  tile[LOCAL_ID / 16][LOCAL_ID % 16] = INPUT;
  if (BUG) mem_fence(CLK_LOCAL_MEM_FENCE);
  else barrier(CLK_LOCAL_MEM_FENCE);
  if (ID < N) out[ID] = tile[LOCAL_ID % 16][LOCAL_ID / 16];  // bug transpose: lds-race
}

KERNEL(scan) {
  local float sums[GROUP];
  sums[LOCAL_ID] = INPUT;
  for (int step = 1; step < GROUP; step *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    float left = LOCAL_ID >= step ? sums[LOCAL_ID - step] : 0;
    if (!BUG) barrier(CLK_LOCAL_MEM_FENCE);
    sums[LOCAL_ID] += left;  // bug scan: lds-race
  }
  if (ID < N) out[ID] = sums[LOCAL_ID];
}

// The last work-group leaves the end of its tile unwritten.
KERNEL(partial_tile) {
  local float tile[GROUP];
  if (!BUG || ID < N) tile[LOCAL_ID] = INPUT;
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (int i = LOCAL_ID % 4; i < GROUP; i += 4) sum += tile[i];  // bug partial_tile: uninitialised-output
  if (ID < N) out[ID] = sum;
}

KERNEL(uneven_loop) {
  local float tile[GROUP];
  float sum = 0;
  for (int start = 0; start + (BUG ? LOCAL_ID : 0) < N; start += GROUP) {
    tile[LOCAL_ID] = in[min(start + LOCAL_ID, N - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += tile[GROUP - 1 - LOCAL_ID];
    barrier(CLK_LOCAL_MEM_FENCE);  // bug uneven_loop: divergent-barrier
  }
  if (ID < N) out[ID] = sum;
}

// The index stays unset if nothing beats the first element.
KERNEL(best_index) {
  if (ID >= N) return;
  int best;
  if (!BUG) best = 0;
  for (int i = 1; i < 8; i++)
    if (in[i] > in[0] + ID) best = i;
  out[ID] = in[best];  // bug best_index: uninitialised-use
}

// A barrier does not wait for other work-groups.
KERNEL(barrier_across_groups) {
  if (ID < N) out[ID] = ID + 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  int next = BUG ? (ID + 1) % N : min(ID - LOCAL_ID + (LOCAL_ID + 1) % GROUP, N - 1);
  float value = out[next];  // bug barrier_across_groups: global-race
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (ID < N) out[ID] = value;
}

KERNEL(window) {
  if (ID >= N) return;
  float near[5], weights[5];
  for (int i = 0; i < 5; i++) {
    near[i] = in[(ID + i) % N];
    weights[i] = in[i];
  }
  int at = ID % (BUG ? 6 : 5);
  out[ID] = near[at] * weights[at];  // bug window: array-overrun
}
