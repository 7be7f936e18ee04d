// Stands in for csmith's own header, which needs a C library. The program's checksum becomes the work-item's result.

#include <float.h>
#include <limits.h>

#include "harness.h"

// csmith's arithmetic without undefined behaviour is set up by these macros.
#define STATIC static
#define FUNC_NAME(name) (safe_##name)
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
#include <safe_math.h>

static u64 checksum;

#define transparent_crc(value, name, is_printed) (checksum = mix(checksum, value))
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(...)
#define main csmith_main

static int csmith_main(void);

static u64 work_item(u32 id, u32 uniform, void *global, void *shared) {
    csmith_main();
    return checksum;
}
