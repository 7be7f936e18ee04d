// Runs a program's work_item on the device, as a kernel, or on the host, which prints what `wavesmith run` should.
// The judge defines WORK_ITEMS, UNIFORM, SLICE_BYTES, MAX_BLOCKS and TOO_LONG.

#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

// Each work-item has a slice of global memory and one of LDS to itself.
typedef struct __attribute__((aligned(64))) {
    u8 bytes[SLICE_BYTES];
} Slice;

static u64 work_item(u32 id, u32 uniform, void *global, void *shared);

// A change to either argument changes the result.
static u64 mix(u64 hash, u64 value) {
    return (hash << 7 | hash >> 57) + (value ^ 0x9e3779b9);
}

static u64 mix_bytes(u64 hash, const void *bytes, u32 size) {
    for (u32 index = 0; index < size; index++)
        hash = mix(hash, ((const u8 *)bytes)[index]);
    return hash;
}

static Slice global_slices[WORK_ITEMS];

#ifdef __AMDGCN__

static __attribute__((address_space(3), loader_uninitialized)) Slice shared_slices[WORK_ITEMS];

__attribute__((amdgpu_kernel)) void kernel(__attribute__((address_space(1))) u64 *out, u32 uniform) {
    u32 id = __builtin_amdgcn_workitem_id_x();
    out[id] = work_item(id, uniform, &global_slices[id], (void *)&shared_slices[id]);
}

#else

void exit(int status);

static Slice shared_slices[WORK_ITEMS];

// Clang calls this in each basic block. Unlike a timeout, a count passes over the same programs on every machine.
__attribute__((no_sanitize("coverage"))) void __sanitizer_cov_trace_pc(void) {
    static u64 blocks;
    if (++blocks > (u64)MAX_BLOCKS * WORK_ITEMS)
        exit(TOO_LONG);
}

int main(void) {
    for (u32 id = 0; id < WORK_ITEMS; id++) {
        unsigned long long result = work_item(id, UNIFORM, &global_slices[id], &shared_slices[id]);
        __builtin_printf("%llu%c", result, id + 1 < WORK_ITEMS ? ' ' : '\n');
    }
}

#endif
