; The lane that wins a lock works and unlocks within its round. After the loop, the others would wait for ever.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --budget 100000 --grid 4 --kernel spin out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --budget 100000 --grid 4 --kernel spin out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --budget 100000 --grid 4 --kernel spin out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --budget 100000 --grid 4 --kernel spin out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; A loop of four tries is not unrolled into an order in which they all come before the first unlock.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 4 --kernel tries out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 4 --kernel tries out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 4 --kernel tries out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 4 --kernel tries out:u32:1 out:u32:1 | FileCheck --match-full-lines %s
; CHECK: 0
; CHECK-NEXT: 4
define amdgpu_kernel void @spin(ptr addrspace(1) %lock, ptr addrspace(1) %count) {
entry:
  br label %loop
loop:
  %old = atomicrmw xchg ptr addrspace(1) %lock, i32 1 acquire
  %won = icmp eq i32 %old, 0
  br i1 %won, label %work, label %latch
work:
  %before = load i32, ptr addrspace(1) %count
  %after = add i32 %before, 1
  store i32 %after, ptr addrspace(1) %count
  store atomic i32 0, ptr addrspace(1) %lock release, align 4
  br label %latch
latch:
  %done = phi i1 [ true, %work ], [ false, %loop ]
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

define amdgpu_kernel void @tries(ptr addrspace(1) %lock, ptr addrspace(1) %count) {
entry:
  br label %loop
loop:
  %try = phi i32 [ 0, %entry ], [ %next, %again ]
  %old = atomicrmw xchg ptr addrspace(1) %lock, i32 1 acquire
  %won = icmp eq i32 %old, 0
  br i1 %won, label %work, label %latch
work:
  %before = load i32, ptr addrspace(1) %count
  %after = add i32 %before, 1
  store i32 %after, ptr addrspace(1) %count
  store atomic i32 0, ptr addrspace(1) %lock release, align 4
  br label %latch
latch:
  %done = phi i1 [ true, %work ], [ false, %loop ]
  %lost = xor i1 %done, true
  br i1 %lost, label %again, label %exit
again:
  %next = add i32 %try, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
