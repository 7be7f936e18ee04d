; A chain jumps to its next link with new arguments and a new `exec`. That link calls an `amdgpu_gfx` function.
; DEFINE: %{run} = wavesmith run-shader - out:i32:4 --vgpr u32:0,1,2,3 --exec 15 --function main --scratch 64
; RUN: llc -mcpu=gfx1100 -filetype=obj -verify-machineinstrs %s -o - | %{run} | FileCheck %s --match-full-lines
; RUN: llc -mcpu=gfx1030 -filetype=obj -verify-machineinstrs -O0 %s -o - | %{run} | FileCheck %s --match-full-lines
; CHECK: 7 0 21 0
target triple = "amdgcn--"

define amdgpu_cs void @main(ptr addrspace(1) inreg %out, i32 %lane) {
  call void (ptr, i32, ptr addrspace(1), i32, i32, ...) @llvm.amdgcn.cs.chain(ptr @link, i32 5, ptr addrspace(1) inreg %out, i32 %lane, i32 0)
  unreachable
}

define amdgpu_cs_chain void @link(ptr addrspace(1) inreg %out, i32 %lane) {
  %value = call amdgpu_gfx i32 @scaled(i32 inreg 7, i32 %lane)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %value, ptr addrspace(1) %slot
  ret void
}

define amdgpu_gfx i32 @scaled(i32 inreg %factor, i32 %x) noinline {
  %next = add i32 %x, 1
  %product = mul i32 %next, %factor
  ret i32 %product
}
