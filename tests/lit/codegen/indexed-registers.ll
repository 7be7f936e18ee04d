; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s -check-prefixes=CHECK,MODE
; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck %s -check-prefixes=CHECK,MOVREL

; An index out of range would reach other registers, so it is clamped.
; CHECK-LABEL: read:
; CHECK:       s_min_u32 [[INDEX:s[0-9]+]], s{{[0-9]+}}, 15
; MODE-NEXT:   s_set_gpr_idx_on [[INDEX]], gpr_idx(SRC0)
; MODE-NEXT:   v_mov_b32_e32 v0, v0
; MODE-NEXT:   s_set_gpr_idx_off
; MOVREL:      s_mov_b32 m0, [[INDEX]]
; MOVREL:      v_movrels_b32_e32 v0, v0
define i32 @read(<16 x i32> %array, i32 inreg %index) {
  %element = extractelement <16 x i32> %array, i32 %index
  ret i32 %element
}

; This index is known to be in range, and its constant part picks the first register.
; CHECK-LABEL: write:
; CHECK-NOT:   s_min_u32
; MODE:        s_set_gpr_idx_on s{{[0-9]+}}, gpr_idx(DST)
; MODE-NEXT:   v_mov_b32_e32 v4, v16
; MOVREL:      v_movreld_b32_e32 v4, v16
define <16 x i32> @write(<16 x i32> %array, i32 %element, i32 inreg %number) {
  %low = and i32 %number, 7
  %index = add i32 %low, 4
  %changed = insertelement <16 x i32> %array, i32 %element, i32 %index
  ret <16 x i32> %changed
}

; CHECK-LABEL:    divergent_index:
; CHECK-NOT:      {{gpr_idx|movrel}}
; CHECK:          s_setpc_b64
define i32 @divergent_index(<16 x i32> %array, i32 %index) {
  %element = extractelement <16 x i32> %array, i32 %index
  ret i32 %element
}

; CHECK-LABEL: byte:
; CHECK-NOT:   v_cndmask
; CHECK:       v_lshrrev_b64
; CHECK-NOT:   v_cndmask
; CHECK:       s_setpc_b64
define i8 @byte(i64 %bits, i32 %index) {
  %bytes = bitcast i64 %bits to <8 x i8>
  %element = extractelement <8 x i8> %bytes, i32 %index
  ret i8 %element
}

; The array of a loop whose counter indexes it stays in registers, and is written in place.
; CHECK-LABEL: in_place:
; CHECK:       Loop Header
; CHECK-NOT:   {{scratch_|buffer_|v_dual_mov}}
; MODE:        s_set_gpr_idx_on s{{[0-9]+}}, gpr_idx(DST)
; MODE-NEXT:   v_mov_b32
; MOVREL:      v_movreld_b32
; CHECK-NOT:   mov_b32{{.*}} v
; CHECK:       s_cbranch
define i32 @in_place(i32 %value, i32 inreg %count, i32 inreg %wanted) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %array = alloca [32 x i32], addrspace(5)
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %index
  %element = xor i32 %value, %index
  store i32 %element, ptr addrspace(5) %slot
  %next = add i32 %index, 1
  %is_done = icmp eq i32 %next, %count
  br i1 %is_done, label %exit, label %loop
exit:
  %source = getelementptr i32, ptr addrspace(5) %array, i32 %wanted
  %result = load i32, ptr addrspace(5) %source
  ret i32 %result
}
