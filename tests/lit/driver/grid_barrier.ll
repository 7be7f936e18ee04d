; Work-groups that wait for each other. Each adds one to a counter, waits for all the others, and then adds what it
; sees there to a total. So 40 groups give 40 and 1600.

; RUN: wavesmith run %s --kernel spin --grid 40 --block 1 out:u32:2 u32:40 | FileCheck %s
; RUN: wavesmith run %s --kernel spin --grid 40 --block 1 out:u32:2 u32:40 --mcpu gfx90a --timing | FileCheck %s
; RUN: wavesmith run %s --kernel spin --grid 40 --block 1 out:u32:2 u32:40 --mcpu gfx1030 --seed 3 | FileCheck %s
; RUN: wavesmith run %s --kernel gws --grid 40 --block 1 out:u32:2 u32:40 out:u32:1 --mcpu gfx803 | FileCheck %s
; RUN: wavesmith run %s --kernel gws --grid 40 --block 1 out:u32:2 u32:40 out:u32:1 --mcpu gfx1100 | FileCheck %s
; RUN: wavesmith run %s --kernel semaphore --grid 40 --block 1 out:u32:2 u32:40 | FileCheck %s
; CHECK: {{^40 1600$}}

; RUN: not wavesmith run %s --kernel spin --grid 40 --block 1 out:u32:2 u32:41 --budget 100000 2>&1 | FileCheck %s --check-prefix=NEVER
; RUN: not wavesmith run %s --kernel gws --grid 40 --block 1 out:u32:2 u32:41 out:u32:1 --budget 100000 2>&1 | FileCheck %s --check-prefix=NEVER
; NEVER: it waits for something that no running work-group does{{$}}

; RUN: not wavesmith run %s --kernel spin --grid 8200 --block 1 out:u32:2 u32:8200 --budget 1000000 2>&1 | FileCheck %s --check-prefix=FULL
; FULL: 8 more cannot start, since the device holds 8192 waves

; A loop that only looks like a spin has the whole budget in each group.
; RUN: wavesmith run %s --kernel reread --grid 40 --block 1 out:u32:2 u32:3000 --budget 100000 | FileCheck %s --check-prefix=REREAD
; REREAD: {{^0 0$}}

define amdgpu_kernel void @reread(ptr addrspace(1) %counter, i32 %count) {
entry:
  br label %again

again:
  %done = phi i32 [ 0, %entry ], [ %next, %again ]
  %seen = load volatile i32, ptr addrspace(1) %counter
  %next = add i32 %done, 1
  %is_last = icmp eq i32 %next, %count
  br i1 %is_last, label %end, label %again

end:
  ret void
}

define internal void @wait_for(ptr addrspace(1) %counter, i32 %wanted) {
entry:
  br label %spin

spin:
  %seen = load atomic i32, ptr addrspace(1) %counter syncscope("agent") acquire, align 4
  %is_reached = icmp eq i32 %seen, %wanted
  br i1 %is_reached, label %done, label %spin

done:
  ret void
}

define internal void @add_to_total(ptr addrspace(1) %counter) {
  %seen = load atomic i32, ptr addrspace(1) %counter syncscope("agent") acquire, align 4
  %total = getelementptr i32, ptr addrspace(1) %counter, i32 1
  %old = atomicrmw add ptr addrspace(1) %total, i32 %seen monotonic
  ret void
}

define amdgpu_kernel void @spin(ptr addrspace(1) %counter, i32 %groups) {
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 release
  call void @wait_for(ptr addrspace(1) %counter, i32 %groups)
  call void @add_to_total(ptr addrspace(1) %counter)
  ret void
}

; The barrier is passed twice, since it sets itself up again.
define amdgpu_kernel void @gws(ptr addrspace(1) %counter, i32 %groups, ptr addrspace(1) %is_set_up) {
entry:
  %others = sub i32 %groups, 1
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %is_first = icmp eq i32 %group, 0
  br i1 %is_first, label %set_up, label %meet

set_up:
  call void @llvm.amdgcn.ds.gws.init(i32 %others, i32 5)
  store atomic i32 1, ptr addrspace(1) %is_set_up release, align 4
  br label %meet

meet:
  call void @wait_for(ptr addrspace(1) %is_set_up, i32 1)
  call void @llvm.amdgcn.ds.gws.barrier(i32 %others, i32 5)
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 acq_rel
  call void @llvm.amdgcn.ds.gws.barrier(i32 %others, i32 5)
  call void @add_to_total(ptr addrspace(1) %counter)
  ret void
}

; The last group to arrive lets all pass.
define amdgpu_kernel void @semaphore(ptr addrspace(1) %counter, i32 %groups) {
entry:
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 acq_rel
  %others = sub i32 %groups, 1
  %is_last = icmp eq i32 %old, %others
  br i1 %is_last, label %release, label %pass

release:
  call void @llvm.amdgcn.ds.gws.sema.br(i32 %others, i32 0)
  call void @llvm.amdgcn.ds.gws.sema.v(i32 0)
  br label %pass

pass:
  call void @llvm.amdgcn.ds.gws.sema.p(i32 0)
  call void @add_to_total(ptr addrspace(1) %counter)
  ret void
}
