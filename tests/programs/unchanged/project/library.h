#pragma once

#include <hip/hip_runtime.h>

extern __device__ int calls;

__device__ float step(float x);

// Launches a kernel of the library, and gives what it left in a static variable.
int last_step();
