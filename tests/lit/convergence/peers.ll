; A flag ends the loop, so jump threading can lead %found straight out of it. The ballot must still see one round's lanes.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 4 inout:u32:0,0,1,1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 4 inout:u32:0,0,1,1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 4 inout:u32:0,0,1,1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 4 inout:u32:0,0,1,1 | FileCheck --match-full-lines %s
; CHECK: 3 3 12 12
define amdgpu_kernel void @k(ptr addrspace(1) %keys) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %keys, i32 %id
  %key = load i32, ptr addrspace(1) %own
  br label %loop
loop:
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %key)
  %same = icmp eq i32 %first, %key
  br i1 %same, label %found, label %latch
found:
  %mask = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  br label %latch
latch:
  %done = phi i1 [ true, %found ], [ false, %loop ]
  %peers = phi i32 [ %mask, %found ], [ 0, %loop ]
  br i1 %done, label %exit, label %loop
exit:
  store i32 %peers, ptr addrspace(1) %own
  ret void
}
