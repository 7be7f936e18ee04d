; A statement sees the macros of module-level assembly, and those of its function's earlier statements.
; RUN: wavesmith run %s --mcpu gfx900 --grid 3 out:i32:3 | FileCheck %s
; RUN: wavesmith compile %s --mcpu gfx1201 --verify-each -o %t && wavesmith run %t --grid 3 out:i32:3 | FileCheck %s
; CHECK: 0 589824 1179648
target triple = "amdgcn-amd-amdhsa"

module asm ".macro triple register\0Av_mul_u32_u24 \\register, 3, \\register\0A.endm"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void asm sideeffect ".macro times_nine register\0A.rept 2\0Atriple \\register\0A.endr\0A.endm", ""()
  %nine = call i32 asm sideeffect "times_nine $0", "=v,0"(i32 %id)
  %high = call i32 asm ".if .amdgcn.gfx_generation_number >= 12\0Av_mov_b16_e64 $0.h, $0.l\0Av_mov_b16_e64 $0.l, 0\0A.else\0Av_lshlrev_b32 $0, 16, $0\0A.endif", "=v,0"(i32 %nine)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %high, ptr addrspace(1) %slot
  ret void
}
