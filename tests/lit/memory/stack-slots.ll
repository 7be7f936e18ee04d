; Variables share scratch where their lifetimes never overlap, and only there.
; RUN: llc -mcpu=gfx900 -O0 -verify-machineinstrs < %s | FileCheck --check-prefix=SIZE %s
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck --check-prefix=SIZE %s
; SIZE: .amdhsa_private_segment_fixed_size 1200
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 1 out:i32:1 i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 1 out:i32:1 i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 1 out:i32:1 i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 1 out:i32:1 i32:3 | FileCheck --match-full-lines %s
; CHECK: 1033
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %rounds) {
entry:
  %carried = alloca [100 x i32], addrspace(5)
  %first = alloca [100 x i32], addrspace(5)
  %second = alloca [100 x i32], addrspace(5)
  %unmarked = alloca [100 x i32], addrspace(5)
  store volatile i32 1000, ptr addrspace(5) %unmarked
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %carried)
  store volatile i32 0, ptr addrspace(5) %carried
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %first)
  store volatile i32 1, ptr addrspace(5) %first
  %one = load volatile i32, ptr addrspace(5) %first
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %first)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %second)
  store volatile i32 10, ptr addrspace(5) %second
  %old = load volatile i32, ptr addrspace(5) %carried
  %ten = load volatile i32, ptr addrspace(5) %second
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %second)
  %step = add i32 %one, %ten
  %new = add i32 %old, %step
  store volatile i32 %new, ptr addrspace(5) %carried
  %next = add i32 %round, 1
  %more = icmp ult i32 %next, %rounds
  br i1 %more, label %loop, label %exit
exit:
  %base = load volatile i32, ptr addrspace(5) %unmarked
  %sum = add i32 %base, %new
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
