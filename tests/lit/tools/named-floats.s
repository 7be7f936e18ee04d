// Infinities and NaNs have llvm-mc's bits.
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj %s -o %t.o
// RUN: wavesmith disasm %t.o | FileCheck %s
// CHECK: 7F800000
// CHECK: FF800000
// CHECK: 7FFFFFFF
// CHECK: FFFFFFFF
// CHECK: 00000000
// CHECK: FFF00000
.float inf, -Infinity, nan, -nan
.double -inf
