; GDS variables follow the bytes that the attribute asks for, and `m0` bounds them all.
; RUN: llc -mcpu=gfx900 %s -o - | FileCheck %s --check-prefix=TEXT
; DEFINE: %{run} = wavesmith run-shader - --vgpr u32:1,2,3,4 --exec 15 --print-as u32 | FileCheck %s --match-full-lines
; RUN: llc -mcpu=gfx700 -filetype=obj -verify-machineinstrs %s -o - | %{run}
; RUN: llc -mcpu=gfx1100 -filetype=obj -verify-machineinstrs %s -o - | %{run}
; RUN: not llc -mcpu=gfx1201 %s -o - 2>&1 | FileCheck %s --check-prefix=NONE
; TEXT: s_mov_b32 m0, 20
; TEXT: ds_add_rtn_u32 {{.*}} gds
; CHECK: v0: 10 11 13 16
; NONE: error: {{.*}}GDS
target triple = "amdgcn--amdpal"

@counter = addrspace(2) global i32 poison

define amdgpu_cs float @main(i32 %x) "amdgpu-gds-size"="16" {
  %before = atomicrmw add ptr addrspace(2) @counter, i32 %x monotonic
  %total = load volatile i32, ptr addrspace(2) @counter
  %sum = add i32 %before, %total
  %result = bitcast i32 %sum to float
  ret float %result
}
