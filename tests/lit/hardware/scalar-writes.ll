; Wait states that Mesa's ACO has, before inline assembly and after an intrinsic.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx600 -verify-machineinstrs < %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: descriptor:
; CHECK: s_nop 3
; CHECK: s_buffer_load_dword
define amdgpu_kernel void @descriptor() {
  %v = call i32 asm sideeffect "s_buffer_load_dword $0, $1, 0\0As_waitcnt lgkmcnt(0)", "=&s,s"(<4 x i32> zeroinitializer)
  ret void
}

; CHECK-LABEL: vskip:
; CHECK: s_setreg_b32 hwreg(HW_REG_MODE, 28, 1)
; CHECK-NEXT: s_nop 1
define amdgpu_kernel void @vskip(i32 %bit) {
  call void @llvm.amdgcn.s.setreg(i32 1793, i32 %bit)
  call void asm sideeffect "v_nop", ""()
  ret void
}

; CHECK-LABEL: zero_flag:
; CHECK: s_nop 4
; CHECK: v_mov_b32 v0, vccz
define amdgpu_kernel void @zero_flag() {
  call void asm sideeffect "v_cmp_eq_u32 vcc, 0, v0", "~{vcc}"()
  call void asm sideeffect "v_mov_b32 v0, vccz", "~{v0}"()
  ret void
}
