; RUN: opt -S -passes=amdgpu-usenative -amdgpu-prelink -amdgpu-use-native=all < %s | FileCheck %s --check-prefixes=CHECK,ALL
; RUN: opt -S -passes=amdgpu-usenative -amdgpu-prelink -amdgpu-use-native=powr,sincos < %s | FileCheck %s --check-prefixes=CHECK,SOME

declare <4 x float> @_Z4powrDv4_fS_(<4 x float>, <4 x float>)
declare double @_Z3expd(double)
declare float @_Z6sincosfPU3AS1f(float, ptr addrspace(1))

; CHECK:      %power = call <4 x float> @_Z11native_powrDv4_fS_(<4 x float> %v, <4 x float> %v)
; CHECK-NEXT: call double @_Z3expd(
; SOME-NEXT:  call float @_Z6sincosfPU3AS1f(
; ALL-NEXT:   %splitsin = call float @_Z10native_sinf(float %x)
; ALL-NEXT:   %splitcos = call float @_Z10native_cosf(float %x)
; ALL-NEXT:   store float %splitcos, ptr addrspace(1) %out
; ALL-NEXT:   ret float %splitsin
define float @calls(<4 x float> %v, double %d, float %x, ptr addrspace(1) %out) {
  %power = call <4 x float> @_Z4powrDv4_fS_(<4 x float> %v, <4 x float> %v)
  %wide = call double @_Z3expd(double %d)
  %sine = call float @_Z6sincosfPU3AS1f(float %x, ptr addrspace(1) %out)
  ret float %sine
}
