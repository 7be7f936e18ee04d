// Everyday bugs of HIP programs. `bugs NAME 1` runs one, and `bugs NAME 0` its corrected twin.
// A comment `bug NAME: CHECK` marks the line that the report must name.
#include <hip/hip_runtime.h>

#include <string>
#include <vector>

constexpr int N = 1000, BLOCK = 256, BLOCKS = 4, PADDED = BLOCK * BLOCKS;
#define ID int(blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL template <bool Bug> __global__ void

KERNEL off_by_one(float *out, const float *in) {
  if (ID < N + Bug) out[ID] = in[ID];  // bug off_by_one: out-of-bounds
}

KERNEL left_neighbour(float *out, const float *in) {
  if (ID >= N) return;
  float left = Bug || ID > 0 ? in[ID - 1] : 0;  // bug left_neighbour: out-of-bounds
  out[ID] = in[ID] - left;
}

__global__ void copy(float *out, const float *in) {
  if (ID >= N) return;
  // bug freed_input: use-after-free
  // bug host_pointer: out-of-bounds
  // bug short_upload: uninitialised-output
  float value = in[ID];
  // bug elements_for_bytes: out-of-bounds
  out[ID] = 2 * value;
}

KERNEL packed_counter(float *out, const float *) {
  char *record = reinterpret_cast<char *>(out);
  atomicAdd(reinterpret_cast<int *>(record + (Bug ? 1 : 4)), 1);  // bug packed_counter: misaligned
}

__global__ void total(float *out, const float *in) {
  atomicAdd(reinterpret_cast<int *>(out), int(in[ID]));  // bug missing_memset: uninitialised-output
}

KERNEL accumulator(float *out, const float *in) {
  float sum;
  if (!Bug) sum = 0;
  for (int i = 0; i <= ID % 7; i++) sum += in[i];
  if (ID < N) out[ID] = sum;  // bug accumulator: uninitialised-output
}

KERNEL tree_sum(float *out, const float *in) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = in[ID];
  __syncthreads();
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];  // bug tree_sum: lds-race
    if (!Bug) __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// The last steps of a sum rely on a wave of 128, which no processor has.
KERNEL lockstep_sum(float *out, const float *in) {
  __shared__ float sums[BLOCK];
  volatile float *view = sums;
  sums[threadIdx.x] = in[ID];
  __syncthreads();
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) view[threadIdx.x] += view[threadIdx.x + step];  // bug lockstep_sum: lds-race
    if (step > (Bug ? 128 : warpSize)) __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = view[0];
}

KERNEL histogram(float *out, const float *in) {
  int *bin = reinterpret_cast<int *>(out) + int(in[ID]) % 100;
  if (Bug) *bin += 1;  // bug histogram: global-race
  else atomicAdd(bin, 1);
}

KERNEL smooth(float *out, float *in) {
  if (ID < 1 || ID >= N) return;
  float mean = (in[ID - 1] + in[ID] + in[ID + 1]) / 4;
  __syncthreads();
  (Bug ? in : out)[ID] = mean;  // bug smooth: global-race
}

__device__ unsigned finished;

// The last block to finish adds up what the others have left.
KERNEL last_block(float *out, const float *in) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    out[1 + blockIdx.x] = in[ID] + 1;
    if (!Bug) __threadfence();
    is_last = atomicAdd(&finished, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(out, out[1 + threadIdx.x]);  // bug last_block: global-race
}

KERNEL clear_in_kernel(float *out, const float *) {
  int *count = reinterpret_cast<int *>(out);
  if (Bug && ID == 0) *count = 0;  // bug clear_in_kernel: global-race
  atomicAdd(count, 1);
}

KERNEL guarded_barrier(float *out, const float *in) {
  __shared__ float tile[BLOCK];
  tile[threadIdx.x] = in[ID];
  if (!Bug || ID < N) __syncthreads();  // bug guarded_barrier: divergent-barrier
  out[ID % N] = tile[0] * 0.0f + tile[threadIdx.x ^ 1] * 0.0f + 1;
}

KERNEL halo(float *out, const float *in) {
  __shared__ float tile[BLOCK + (Bug ? 1 : 2)], weights[BLOCK];
  weights[threadIdx.x] = in[threadIdx.x];
  tile[threadIdx.x + 1] = in[ID];
  if (threadIdx.x < 2) tile[threadIdx.x * (BLOCK + 1)] = 0;  // bug halo: array-overrun|out-of-bounds
  __syncthreads();
  if (ID < N) out[ID] = (tile[threadIdx.x] + tile[threadIdx.x + 1]) * weights[threadIdx.x ^ 1];
}

__global__ void reverse(float *out, const float *in) {
  extern __shared__ float row[];
  row[threadIdx.x] = in[ID];  // bug dynamic_shared: out-of-bounds
  __syncthreads();
  if (ID < N) out[ID] = row[BLOCK - 1 - threadIdx.x];
}

KERNEL digits(float *out, const float *in) {
  int found[Bug ? 3 : 4], weights[8], count = 0;
  for (int i = 0; i < 8; i++) weights[i] = in[i];
  for (int rest = ID; rest > 0; rest /= 10) found[count++] = rest % 10;  // bug digits: array-overrun
  float sum = 0;
  for (int i = 0; i < count && i < 3; i++) sum += weights[found[i] & 7];
  if (ID < N) out[ID] = sum;
}

struct Record {
  char tag;
  double value;
  short kind;
};

// The twin copies padding, which is no bug.
KERNEL missing_field(float *out, const float *in) {
  __shared__ Record records[32];
  if (ID < 32) {
    Record record;
    record.tag = 1;
    record.kind = ID;
    if (!Bug) record.value = in[ID];
    records[ID] = record;
  }
  __syncthreads();
  if (ID >= 32) return;
  reinterpret_cast<Record *>(out)[ID] = records[31 - ID];
  out[N - 1 - ID] = records[ID].value * 2;  // bug missing_field: uninitialised-output
}

KERNEL device_free(float *out, const float *) {
  if (ID > 0) return;
  volatile float *cell = static_cast<float *>(malloc(sizeof(float)));
  *cell = 1;
  if (Bug) free(const_cast<float *>(cell));
  out[0] = *cell;  // bug device_free: use-after-free
  if (!Bug) free(const_cast<float *>(cell));
}

int main(int, char **arguments) {
  std::string name = arguments[1];
  bool is_bug = arguments[2][0] == '1';
  auto has_bug = [&](const char *other) { return is_bug && name == other; };
  std::vector<float> host(PADDED);
  for (int i = 0; i < PADDED; i++) host[i] = i * 37 % 101;
  float *in, *out;
  size_t out_bytes = has_bug("elements_for_bytes") ? N : N * sizeof(float);
  size_t in_bytes = has_bug("short_upload") ? PADDED : PADDED * sizeof(float);
  if (hipMalloc(&in, PADDED * sizeof(float)) || hipMalloc(&out, out_bytes)) return 2;
  if (hipMemcpy(in, host.data(), in_bytes, hipMemcpyHostToDevice)) return 2;
  if (!has_bug("missing_memset") && hipMemset(out, 0, out_bytes)) return 2;
  if (has_bug("freed_input") && hipFree(in)) return 2;
  std::vector<float> unregistered(PADDED);

#define RUN(kernel) \
  else if (name == #kernel)(is_bug ? kernel<true> : kernel<false>)<<<BLOCKS, BLOCK>>>(out, in);
  if (name == "missing_memset") total<<<BLOCKS, BLOCK>>>(out, in);
  else if (name == "dynamic_shared") reverse<<<BLOCKS, BLOCK, BLOCK * (is_bug ? 1 : sizeof(float))>>>(out, in);
  RUN(off_by_one) RUN(left_neighbour) RUN(packed_counter) RUN(accumulator) RUN(tree_sum) RUN(lockstep_sum)
  RUN(histogram) RUN(smooth) RUN(last_block) RUN(clear_in_kernel) RUN(guarded_barrier) RUN(halo) RUN(digits)
  RUN(missing_field) RUN(device_free)
  else copy<<<BLOCKS, BLOCK>>>(out, has_bug("host_pointer") ? unregistered.data() : in);
  return hipMemcpy(host.data(), out, out_bytes, hipMemcpyDeviceToHost) ? 2 : 0;
}
