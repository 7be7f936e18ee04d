; A grid barrier whose count would land in an odd VGPR. Before gfx9 it is retried until the hardware takes it.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s
; CHECK: ds_gws_barrier v{{[0-9]*[02468]}} 
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 < %s | FileCheck --check-prefix=RETRY %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx600 -O0 -verify-machineinstrs < %s | FileCheck --check-prefix=RETRY %s
; RETRY: [[LOOP:.LBB[0-9_]+]]:
; RETRY-NEXT: s_setreg_imm32_b32 hwreg(HW_REG_TRAPSTS, 8, 1), 0
; RETRY-NEXT: ds_gws_barrier
; RETRY-NEXT: s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
; RETRY-NEXT: s_getreg_b32 [[REFUSED:s[0-9]+]], hwreg(HW_REG_TRAPSTS, 8, 1)
; RETRY-NEXT: s_cmp_lg_u32 [[REFUSED]], 0
; RETRY-NEXT: s_cbranch_scc1 [[LOOP]]
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @grid(ptr addrspace(1) %p, i32 %count) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @llvm.amdgcn.ds.gws.barrier(i32 %count, i32 0)
  store i32 %id, ptr addrspace(1) %p
  ret void
}
