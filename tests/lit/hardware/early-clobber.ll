; The verifier checks that no early-clobber result overlaps a source. Here the old value of the result is a source too.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O0 -verify-machineinstrs < %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: pack:
; CHECK: v_cvt_scalef32_sr_pk_fp4_f32 [[RESULT:v[0-9]+]],
; CHECK-NOT: [[RESULT]],
; CHECK-SAME: {{$}}
define i32 @pack(i32 %seed, <2 x float> %pair, float %scale) {
  %r = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f32(i32 %seed, <2 x float> %pair, i32 %seed, float %scale, i32 0)
  ret i32 %r
}

; CHECK-LABEL: pack_halves:
; CHECK: v_cvt_scalef32_sr_pk_fp4_f16 [[RESULT:v[0-9]+]],
; CHECK-NOT: [[RESULT]],
; CHECK-SAME: {{$}}
define i32 @pack_halves(i32 %old, i32 %seed, float %scale) {
  %pair = bitcast i32 %old to <2 x half>
  %r = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f16(i32 %old, <2 x half> %pair, i32 %seed, float %scale, i32 1)
  ret i32 %r
}

; CHECK-LABEL: square:
; CHECK: v_mfma_f32_16x16x4_f32
define <4 x float> @square(<4 x float> %sum) {
  %factor = extractelement <4 x float> %sum, i32 1
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %factor, float %factor, <4 x float> %sum, i32 0, i32 0, i32 0)
  ret <4 x float> %r
}
