; PAL gives a kernel no input for `flat_scratch`, so that comes from the resource in its table.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs %s -o - | FileCheck %s
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs -filetype=obj %s -o %t.o
; RUN: llc -mcpu=gfx803 -verify-machineinstrs -filetype=obj %s -o %t.o
; CHECK: s_load_dwordx4 s{{\[}}[[#FIRST:]]:{{[0-9]+}}], vcc
; CHECK: s_mov_b32 vcc_lo, s[[#FIRST]]
; CHECK: s_and_b32 vcc_hi, s[[#FIRST+1]], 0xffff
; CHECK: s_add_u32 flat_scratch_lo, vcc_lo,
target triple = "amdgcn--amdpal"

define amdgpu_kernel void @k() {
  %variable = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %variable to ptr
  store volatile i32 1, ptr %flat
  ret void
}
