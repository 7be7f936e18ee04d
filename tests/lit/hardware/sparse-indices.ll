; The indices of a sparse product are one of the sums that it adds to, and may not share the result's registers.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -verify-machineinstrs < %s | FileCheck %s
; CHECK-NOT: v_swmmac_f32_16x16x32_f16 v[0:7], {{.*}}, v0{{$}}
; CHECK: s_setpc_b64
target triple = "amdgcn-amd-amdhsa"

define <8 x float> @sparse(<8 x float> %sum, <8 x half> %a, <16 x half> %b) {
  %first = extractelement <8 x float> %sum, i32 0
  %bits = bitcast float %first to i32
  %indices = trunc i32 %bits to i16
  %r = call <8 x float> @llvm.amdgcn.swmmac.f32.16x16x32.f16.v8f32.v8f16.v16f16.i16(<8 x half> %a, <16 x half> %b, <8 x float> %sum, i16 %indices)
  ret <8 x float> %r
}
