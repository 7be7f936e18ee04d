; RUN: opt -S -passes=amdgpu-simplifylib -amdgpu-prelink -verify-each < %s | FileCheck %s --check-prefixes=CHECK,BEFORE
; RUN: opt -S -passes=amdgpu-simplifylib < %s | FileCheck %s --check-prefixes=CHECK,AFTER

declare float @_Z3powff(float, float)
declare float @_Z3expf(float)
declare float @_Z4fabsf(float)
declare float @_Z3sinf(float)
declare <2 x float> @_Z4fminDv2_ff(<2 x float>, float)
declare <2 x double> @_Z3sinDv2_d(<2 x double>)
declare <2 x double> @_Z3cosDv2_d(<2 x double>)
declare i32 @__read_pipe_2(ptr addrspace(1), ptr, i32, i32)

; CHECK-LABEL: @calls(
; CHECK-NEXT:    call float @_Z3powff(float %x, float 2.0
; BEFORE-NEXT:   call nnan ninf nsz float @_Z4sqrtf(float %x)
; AFTER-NEXT:    call nnan ninf nsz float @_Z3powff(
; CHECK-NEXT:    call float @_Z3expf(
; CHECK-NEXT:    call nnan float @llvm.exp.f32(
; CHECK-NEXT:    call nnan float @_Z3expf(
; CHECK-NEXT:    call float @_Z3sinf(float 1.0
; CHECK:         call <2 x float> @llvm.minnum.v2f32(
; CHECK-NEXT:    call i32 @__read_pipe_2_8(ptr addrspace(1) %pipe, ptr null)
; CHECK-NEXT:    call i32 @__read_pipe_2(
define void @calls(float %x, <2 x float> %v, ptr addrspace(1) %pipe) {
  call float @_Z3powff(float %x, float 2.0) nobuiltin
  call nnan ninf nsz float @_Z3powff(float %x, float 0.5)
  call float @_Z3expf(float %x)
  call nnan float @_Z3expf(float %x)
  call nnan float @_Z3expf(float %x) noinline
  call float @_Z3sinf(float 1.0)
  call <2 x float> @_Z4fminDv2_ff(<2 x float> %v, float %x)
  call i32 @__read_pipe_2(ptr addrspace(1) %pipe, ptr null, i32 8, i32 8)
  call i32 @__read_pipe_2(ptr addrspace(1) %pipe, ptr null, i32 8, i32 4)
  ret void
}

; CHECK-LABEL: @strict(
; CHECK-NEXT:    call float @_Z3powff(
; CHECK-NEXT:    call float @llvm.fabs.f32(
define void @strict(float %x) strictfp {
  call float @_Z3powff(float %x, float 2.0) strictfp
  call float @_Z4fabsf(float %x) strictfp
  ret void
}

; CHECK-LABEL: @small(
; CHECK-NEXT:    call nnan float @_Z3expf(
; CHECK-NEXT:    call afn float @llvm.exp.f32(
define void @small(float %x) minsize {
  call nnan float @_Z3expf(float %x)
  call afn float @_Z3expf(float %x)
  ret void
}

; CHECK-LABEL: @both_sides(
; BEFORE:        [[SINE:%.*]] = call nnan <2 x double> @_Z6sincosDv2_dPU3AS5S_(<2 x double> %x, ptr addrspace(5) [[SLOT:%.*]])
; BEFORE-NEXT:   [[COSINE:%.*]] = load <2 x double>, ptr addrspace(5) [[SLOT]]
; BEFORE-NEXT:   br i1
; BEFORE:        ret <2 x double> [[SINE]]
; BEFORE:        ret <2 x double> [[COSINE]]
; AFTER-NOT:     sincos
define <2 x double> @both_sides(<2 x double> %x, i1 %which) {
  br i1 %which, label %left, label %right
left:
  %sine = call fast <2 x double> @_Z3sinDv2_d(<2 x double> %x)
  ret <2 x double> %sine
right:
  %cosine = call nnan <2 x double> @_Z3cosDv2_d(<2 x double> %x)
  ret <2 x double> %cosine
}
