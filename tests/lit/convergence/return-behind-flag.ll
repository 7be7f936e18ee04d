; The side that returns passes through a join first, so the graph alone does not show that it meets no more barriers.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 8 out:i32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 8 out:i32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 -O3 --grid 8 out:i32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 8 out:i32:4 | FileCheck --match-full-lines %s
; CHECK: 5 6 7 8
@lds = internal addrspace(3) global [8 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  store i32 0, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %stays = icmp ult i32 %id, 4
  br i1 %stays, label %read, label %write
read:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = getelementptr i32, ptr addrspace(3) %own, i32 4
  %seen = load i32, ptr addrspace(3) %other
  br label %join
write:
  %value = add i32 %id, 1
  store i32 %value, ptr addrspace(3) %own
  br label %join
join:
  %returns = phi i1 [ false, %read ], [ true, %write ]
  %result = phi i32 [ %seen, %read ], [ 0, %write ]
  br i1 %returns, label %exit, label %finish
finish:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  br label %exit
exit:
  ret void
}
