; A read of LDS waits only for the loads into LDS that may write what it reads.
; RUN: llc -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s

@ping = internal addrspace(3) global [64 x i32] poison
@pong = internal addrspace(3) global [64 x i32] poison

; CHECK-LABEL:   by_variable:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK:         s_waitcnt vmcnt(1)
; CHECK-NEXT:    ds_read_b32
define amdgpu_kernel void @by_variable(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @pong, i32 4, i32 0, i32 0)
  %value = load i32, ptr addrspace(3) @ping
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL:   by_scope:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK:         s_waitcnt vmcnt(1)
; CHECK-NEXT:    ds_read_b32
define amdgpu_kernel void @by_scope(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(3) %a, ptr addrspace(3) %b) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) %a, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) %b, i32 4, i32 0, i32 0), !alias.scope !2
  %value = load i32, ptr addrspace(3) %a, !noalias !2
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL:   may_overlap:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK:         s_waitcnt vmcnt(0)
; CHECK-NEXT:    ds_read_b32
define amdgpu_kernel void @may_overlap(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(3) %a, ptr addrspace(3) %b) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) %a, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) %b, i32 4, i32 0, i32 0)
  %value = load i32, ptr addrspace(3) %a
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; A fence publishes every group to the other waves.
; CHECK-LABEL:   fenced:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK:         s_waitcnt vmcnt(0)
; CHECK:         s_barrier
define amdgpu_kernel void @fenced(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @pong, i32 4, i32 0, i32 0)
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  %value = load i32, ptr addrspace(3) @ping
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; So does a barrier alone, unless the program waits for its loads itself.
; CHECK-LABEL:   bare_barrier:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK:         s_waitcnt vmcnt(0)
; CHECK-NEXT:    s_barrier
define amdgpu_kernel void @bare_barrier(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @pong, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.s.barrier()
  %value = load i32, ptr addrspace(3) @ping
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL:   own_wait:
; CHECK-COUNT-2: global_load_lds_dword
; CHECK-NOT:     vmcnt(0)
; CHECK:         ds_read_b32
define amdgpu_kernel void @own_wait(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) @pong, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 3953)
  call void @llvm.amdgcn.s.barrier()
  %value = load i32, ptr addrspace(3) @ping
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; That wait does not rise into the matrix instructions that hide the load.
; CHECK-LABEL:   wait_stays_down:
; CHECK:         global_load_lds_dword
; CHECK-COUNT-2: v_mfma
; CHECK:         s_waitcnt vmcnt(0)
define <4 x float> @wait_stays_down(ptr addrspace(1) %in, ptr addrspace(3) inreg %tile, float %a, <4 x float> %sum) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %in, ptr addrspace(3) %tile, i32 4, i32 0, i32 0)
  %once = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> %sum, i32 0, i32 0, i32 0)
  %twice = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> %once, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 3952)
  ret <4 x float> %twice
}

!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = !{!1}
