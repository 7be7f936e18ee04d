; Clang passes a large structure as a reference to a variable of the caller's, which must outlive the call.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 6 out:i32:6 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 6 out:i32:6 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 -O3 --grid 6 out:i32:6 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 6 out:i32:6 | FileCheck --match-full-lines %s
; CHECK: 0 1 3 6 10 15
define internal i32 @sum(ptr addrspace(5) byref([20 x i32]) align 4 %given, i32 %n) {
entry:
  %own = alloca [20 x i32], addrspace(5)
  call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) %own, ptr addrspace(5) %given, i64 80, i1 false)
  %old = load i32, ptr addrspace(5) %own
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %again
end:
  ret i32 %old
again:
  %new = add i32 %old, %n
  store i32 %new, ptr addrspace(5) %own
  %less = sub i32 %n, 1
  %result = musttail call i32 @sum(ptr addrspace(5) byref([20 x i32]) align 4 %own, i32 %less)
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %start = alloca [20 x i32], addrspace(5)
  store [20 x i32] zeroinitializer, ptr addrspace(5) %start
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %result = call i32 @sum(ptr addrspace(5) byref([20 x i32]) align 4 %start, i32 %id)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %own
  ret void
}
