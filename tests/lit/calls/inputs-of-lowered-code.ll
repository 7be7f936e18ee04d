; Expanding a move between private and flat memory makes a cast. Before gfx9 that needs the hidden arguments, whatever
; the attributes promised.
; RUN: wavesmith run %s --mcpu gfx803 -O0 --kernel own --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx803 --kernel own --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx701 --kernel own --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx803 -O0 --kernel calls --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx803 --kernel calls --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx701 --kernel calls --grid 1 inout:i32:7 i64:4 | FileCheck --match-full-lines %s
; CHECK: 8
; RUN: llc -mcpu=gfx803 -verify-machineinstrs < %s | FileCheck --check-prefix=HIDDEN %s
; HIDDEN-COUNT-2: .value_kind: hidden_private_base
define internal i32 @moved(i64 %address, i64 %size) alwaysinline {
  %copy = alloca [64 x i8], addrspace(5)
  %from = inttoptr i64 %address to ptr
  call void @llvm.memmove.p5.p0.i64(ptr addrspace(5) %copy, ptr %from, i64 %size, i1 false)
  %value = load i32, ptr addrspace(5) %copy
  %next = add i32 %value, 1
  ret i32 %next
}

define i32 @callee(i64 %address, i64 %size, i32 inreg %a, i32 inreg %b) noinline #0 {
  %value = call i32 @moved(i64 %address, i64 %size)
  %zero = sub i32 %a, %b
  %sum = add i32 %value, %zero
  ret i32 %sum
}

define amdgpu_kernel void @own(ptr addrspace(1) %p, i64 %size) #0 {
  %address = ptrtoint ptr addrspace(1) %p to i64
  %value = call i32 @moved(i64 %address, i64 %size)
  store i32 %value, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @calls(ptr addrspace(1) %p, i64 %size) #0 {
  %address = ptrtoint ptr addrspace(1) %p to i64
  %value = call i32 @callee(i64 %address, i64 %size, i32 inreg 3, i32 inreg 3)
  store i32 %value, ptr addrspace(1) %p
  ret void
}

attributes #0 = { "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-implicitarg-num-bytes"="0" }
