// What the programs share. Each ends with status 0 only if all its checks hold.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define REQUIRE(condition)                                                        \
    do {                                                                          \
        if (!(condition)) {                                                       \
            fprintf(stderr, "%s:%d: fails: %s\n", __FILE__, __LINE__, #condition); \
            exit(3);                                                              \
        }                                                                         \
    } while (0)

#define HIP(call) REQUIRE((call) == hipSuccess)

template <class T> T *allocate(size_t count) {
    T *buffer;
    HIP(hipMalloc(&buffer, count * sizeof(T)));
    HIP(hipMemset(buffer, 0, count * sizeof(T)));
    return buffer;
}

template <class T> std::vector<T> download(const T *buffer, size_t count) {
    std::vector<T> values(count);
    HIP(hipMemcpy(values.data(), buffer, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
}
