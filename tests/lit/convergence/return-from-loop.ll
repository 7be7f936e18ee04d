; A tree reduction, in which the upper half of the lanes hands its sums over and returns in each round.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 32 out:i32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 32 out:i32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 -O3 --grid 32 out:i32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 32 out:i32:1 | FileCheck --match-full-lines %s
; CHECK: 528
@lds = internal addrspace(3) global [32 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  %first = add i32 %id, 1
  store i32 0, ptr addrspace(3) %own
  br label %loop
loop:
  %half = phi i32 [ 16, %entry ], [ %less, %add ]
  %sum = phi i32 [ %first, %entry ], [ %more, %add ]
  %leaves = icmp uge i32 %id, %half
  br i1 %leaves, label %hand_over, label %add
hand_over:
  store i32 %sum, ptr addrspace(3) %own
  ret void
add:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = getelementptr i32, ptr addrspace(3) %own, i32 %half
  %handed = load i32, ptr addrspace(3) %other
  %more = add i32 %sum, %handed
  %less = lshr i32 %half, 1
  %done = icmp eq i32 %less, 0
  br i1 %done, label %exit, label %loop
exit:
  store i32 %more, ptr addrspace(1) %out
  ret void
}
