; RUN: llc -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s

; The mask lets vector loads cross, so the second load goes first.
; CHECK-LABEL: mask_lets_loads_cross:
; CHECK-COUNT-2: global_load_dword
; CHECK: v_mul_f32
define float @mask_lets_loads_cross(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %x = load float, ptr addrspace(1) %first
  %square = fmul float %x, %x
  call void @llvm.amdgcn.sched.barrier(i32 32)
  %y = load float, ptr addrspace(1) %second
  %sum = fadd float %square, %y
  ret float %sum
}

; This mask names only LDS accesses.
; CHECK-LABEL: mask_holds_loads_back:
; CHECK: global_load_dword
; CHECK: v_mul_f32
; CHECK: global_load_dword
define float @mask_holds_loads_back(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %x = load float, ptr addrspace(1) %first
  %square = fmul float %x, %x
  call void @llvm.amdgcn.sched.barrier(i32 128)
  %y = load float, ptr addrspace(1) %second
  %sum = fadd float %square, %y
  ret float %sum
}

; Without the groups both loads would come first.
; CHECK-LABEL: groups_alternate:
; CHECK: ds_read_b32
; CHECK-NOT: ds_read
; CHECK: v_mfma
; CHECK-NOT: v_mfma
; CHECK: ds_read_b32
; CHECK: v_mfma
define <4 x float> @groups_alternate(ptr addrspace(3) %first, ptr addrspace(3) %second, <4 x float> %sum) {
  %x = load float, ptr addrspace(3) %first
  %y = load float, ptr addrspace(3) %second
  %once = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  %twice = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %y, float %y, <4 x float> %once, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 8, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 8, i32 1, i32 0)
  ret <4 x float> %twice
}

; CHECK-LABEL: single_wave_gemm:
; CHECK: ds_read_b32
; CHECK-NOT: ds_read
; CHECK: v_mfma
; CHECK-NOT: v_mfma
; CHECK: ds_read_b32
; CHECK: v_mfma
define <4 x float> @single_wave_gemm(ptr addrspace(3) %first, ptr addrspace(3) %second, <4 x float> %sum) {
  call void @llvm.amdgcn.iglp.opt(i32 1)
  %x = load float, ptr addrspace(3) %first
  %y = load float, ptr addrspace(3) %second
  %once = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  %twice = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %y, float %y, <4 x float> %once, i32 0, i32 0, i32 0)
  ret <4 x float> %twice
}

; CHECK-LABEL: no_hint:
; CHECK-COUNT-2: ds_read_b32
; CHECK-COUNT-2: v_mfma
define <4 x float> @no_hint(ptr addrspace(3) %first, ptr addrspace(3) %second, <4 x float> %sum) {
  %x = load float, ptr addrspace(3) %first
  %once = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  %y = load float, ptr addrspace(3) %second
  %twice = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %y, float %y, <4 x float> %once, i32 0, i32 0, i32 0)
  ret <4 x float> %twice
}

; A barrier between fences for LDS alone lets the global load start early, but not the LDS load.
; CHECK-LABEL: fence_for_lds:
; CHECK: global_load_dword
; CHECK-NOT: vmcnt
; CHECK: s_barrier
; CHECK: ds_read_b32
define float @fence_for_lds(ptr addrspace(1) %global, ptr addrspace(3) %mine, ptr addrspace(3) %theirs, float %value) {
  store float %value, ptr addrspace(3) %mine
  fence syncscope("workgroup") release, !mmra !0
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !0
  %x = load float, ptr addrspace(3) %theirs
  %y = load float, ptr addrspace(1) %global
  %sum = fadd float %x, %y
  ret float %sum
}

; With a global atomic near, one work-item may release or acquire for all. Then no access crosses such a barrier.
; CHECK-LABEL: fence_for_lds_and_atomic:
; CHECK: global_store_dword
; CHECK-NOT: global_load_dword
; CHECK: s_barrier
; CHECK: global_load_dword
define float @fence_for_lds_and_atomic(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %from, ptr addrspace(1) %lock, float %value) {
  %root = call float @llvm.sqrt.f32(float %value)
  store float %root, ptr addrspace(1) %to
  fence syncscope("workgroup") release, !mmra !0
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !0
  %x = load float, ptr addrspace(1) %from
  %old = atomicrmw xchg ptr addrspace(1) %lock, i32 0 syncscope("agent") release
  ret float %x
}

; CHECK-LABEL: fence_for_all:
; CHECK-NOT: global_load_dword
; CHECK: s_barrier
; CHECK: global_load_dword
define float @fence_for_all(ptr addrspace(1) %global, ptr addrspace(3) %mine, ptr addrspace(3) %theirs, float %value) {
  store float %value, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %x = load float, ptr addrspace(3) %theirs
  %y = load float, ptr addrspace(1) %global
  %sum = fadd float %x, %y
  ret float %sum
}

; CHECK-LABEL: past_arithmetic_in_assembly:
; CHECK-COUNT-2: global_load_dword
; CHECK: v_mul_f32
define float @past_arithmetic_in_assembly(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %x = load float, ptr addrspace(1) %first
  %square = call float asm "v_mul_f32 $0, $1, $1", "=v,v"(float %x)
  %y = load float, ptr addrspace(1) %second
  %sum = fadd float %square, %y
  ret float %sum
}

; CHECK-LABEL: not_past_a_clobber_of_memory:
; CHECK: global_load_dword
; CHECK: v_mul_f32
; CHECK: global_load_dword
define float @not_past_a_clobber_of_memory(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %x = load float, ptr addrspace(1) %first
  %square = call float asm "v_mul_f32 $0, $1, $1", "=v,v,~{memory}"(float %x)
  %y = load float, ptr addrspace(1) %second
  %sum = fadd float %square, %y
  ret float %sum
}

!0 = !{!"amdgpu-synchronize-as", !"local"}
