; A whole-wave value keeps its inactive lanes across phis. Lanes 0 and 1 are on, and lane 1 reads lane 2, which is off.
; DEFINE: %{run} = wavesmith run %s --grid 2 out:i32:2
; RUN: %{run} --kernel loop i32:3 --mcpu gfx900 | FileCheck %s --match-full-lines --check-prefix=LOOP
; RUN: %{run} --kernel loop i32:3 --mcpu gfx1100 -O0 | FileCheck %s --match-full-lines --check-prefix=LOOP
; RUN: %{run} --kernel branch i32:1 --mcpu gfx942 | FileCheck %s --match-full-lines --check-prefix=TAKEN
; RUN: %{run} --kernel branch i32:0 --mcpu gfx1201 | FileCheck %s --match-full-lines --check-prefix=SKIPPED
; RUN: %{run} --kernel branch i32:1 --mcpu gfx1030 -O0 | FileCheck %s --match-full-lines --check-prefix=TAKEN
target triple = "amdgcn-amd-amdhsa"

; LOOP: 8 800
define amdgpu_kernel void @loop(ptr addrspace(1) %out, i32 %rounds) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %start = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 100)
  br label %loop
loop:
  %value = phi i32 [ %start, %entry ], [ %doubled, %loop ]
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %doubled = add i32 %value, %value
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, %rounds
  br i1 %again, label %loop, label %exit
exit:
  %neighbour = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %doubled, i32 257, i32 15, i32 15, i1 false)
  %result = call i32 @llvm.amdgcn.strict.wwm(i32 %neighbour)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %own
  ret void
}

; TAKEN: 6 105
; SKIPPED: 1 100
define amdgpu_kernel void @branch(ptr addrspace(1) %out, i32 %flag) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %start = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 100)
  %is_set = icmp ne i32 %flag, 0
  br i1 %is_set, label %side, label %join
side:
  store volatile i32 0, ptr addrspace(1) %own
  %raised = add i32 %start, 5
  br label %join
join:
  %value = phi i32 [ %start, %entry ], [ %raised, %side ]
  %neighbour = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %value, i32 257, i32 15, i32 15, i1 false)
  %result = call i32 @llvm.amdgcn.strict.wwm(i32 %neighbour)
  store i32 %result, ptr addrspace(1) %own
  ret void
}
