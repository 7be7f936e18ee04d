; RUN: wavesmith run %s --grid 2 | FileCheck %s --match-full-lines
; RUN: wavesmith run %s --grid 2 -O0 | FileCheck %s --match-full-lines
; CHECK:      0: 1.50 first -1,2 100% a\n
; CHECK-NEXT: 1: 1.50 then -1,2 100% a\n

@format = private addrspace(4) constant [30 x i8] c"%d: %.2f %s %v2hhd 100%% a\\n\0A\00"
@first = private addrspace(4) constant [6 x i8] c"first\00"
@then = private addrspace(4) constant [5 x i8] c"then\00"

declare i32 @printf(ptr addrspace(4), ...)

define amdgpu_kernel void @greet() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %id, 0
  %word = select i1 %is_first, ptr addrspace(4) @first, ptr addrspace(4) @then
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %id, double 1.5, ptr addrspace(4) %word, <2 x i8> <i8 -1, i8 2>)
  ret void
}
