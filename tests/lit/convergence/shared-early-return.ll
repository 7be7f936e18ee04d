; Two branches share the side that writes and returns, and the barrier is in a callee. A value from between the two
; branches is still needed after the barrier.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 32 --block 32 out:u32:8 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 32 --block 32 out:u32:8 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 32 --block 32 out:u32:8 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 -O0 --grid 32 --block 32 out:u32:8 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 32 --block 32 out:u32:8 | FileCheck --match-full-lines %s
; CHECK: 224 229 234 239 244 249 254 259
@lds = internal addrspace(3) global [32 x i32] poison

define internal void @barrier() noinline convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

define internal void @put(ptr addrspace(3) %to, i32 %value) noinline {
  store i32 %value, ptr addrspace(3) %to
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  store i32 0, ptr addrspace(3) %own
  call void @barrier()
  %low = icmp ult i32 %id, 16
  br i1 %low, label %second, label %write
second:
  %triple = call i32 asm sideeffect "v_mul_u32_u24 $0, 3, $1", "=v,v"(i32 %id)
  %stays = icmp ult i32 %id, 8
  br i1 %stays, label %read, label %write
read:
  call void @barrier()
  %near = getelementptr i32, ptr addrspace(3) %own, i32 8
  %far = getelementptr i32, ptr addrspace(3) %own, i32 16
  %a = load i32, ptr addrspace(3) %near
  %b = load i32, ptr addrspace(3) %far
  %both = add i32 %a, %b
  %sum = add i32 %both, %triple
  %result = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %result
  ret void
write:
  %value = add i32 %id, 100
  call void @put(ptr addrspace(3) %own, i32 %value)
  ret void
}
