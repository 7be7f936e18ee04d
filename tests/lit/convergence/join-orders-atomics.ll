; Lane 0 signals before a join, and the others wait for that after it. Threading the join would let them go first.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --budget 100000 --grid 4 out:u32:1 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --budget 100000 --grid 4 out:u32:1 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --budget 100000 --grid 4 out:u32:1 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --budget 100000 --grid 4 out:u32:1 out:u32:4 | FileCheck --match-full-lines %s
; CHECK: 7
; CHECK-NEXT: 0 7 7 7
define amdgpu_kernel void @k(ptr addrspace(1) %signal, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %follows = icmp ne i32 %id, 0
  br i1 %follows, label %join, label %send
send:
  store atomic i32 7, ptr addrspace(1) %signal release, align 4
  br label %join
join:
  %waits = phi i1 [ true, %entry ], [ false, %send ]
  br i1 %waits, label %wait, label %exit
wait:
  %seen = load atomic i32, ptr addrspace(1) %signal acquire, align 4
  %nothing = icmp eq i32 %seen, 0
  br i1 %nothing, label %wait, label %got
got:
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %seen, ptr addrspace(1) %own
  br label %exit
exit:
  ret void
}
