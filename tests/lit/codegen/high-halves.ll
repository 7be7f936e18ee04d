; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s -check-prefixes=CHECK,SDWA
; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck %s -check-prefixes=CHECK,TRUE16

; CHECK-LABEL: in_place:
; CHECK-NOT:   v_lshrrev_b32
; SDWA:        v_floor_f16_sdwa v{{[0-9]+}}, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1
; TRUE16:      v_floor_f16_e32 v{{[0-9]+}}.h, v0.h
; CHECK-NOT:   v_perm_b32
; CHECK:       s_setpc_b64
define <2 x half> @in_place(<2 x half> %pair) {
  %floors = call <2 x half> @llvm.floor(<2 x half> %pair)
  ret <2 x half> %floors
}

; With true16, the load of one half need not wait for an earlier load of the register.
; CHECK-LABEL: two_loads:
; CHECK:       global_load_{{.*}} v
; SDWA:        s_waitcnt vmcnt(0)
; TRUE16-NOT:  s_waitcnt
; CHECK:       global_load_{{.*}}d16_hi
define <2 x i16> @two_loads(ptr addrspace(1) %first, ptr addrspace(1) %second, i1 %is_wanted) {
entry:
  %half = load <2 x i16>, ptr addrspace(1) %first
  br i1 %is_wanted, label %load, label %done
load:
  %high = load i16, ptr addrspace(1) %second
  %both = insertelement <2 x i16> %half, i16 %high, i32 1
  br label %done
done:
  %pair = phi <2 x i16> [ %half, %entry ], [ %both, %load ]
  ret <2 x i16> %pair
}
