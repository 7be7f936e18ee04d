; The levels of `opt` run the library-call passes, as their flags say.
; RUN: opt -S -O1 -mtriple=amdgcn-- -amdgpu-simplify-libcall -amdgpu-enable-ocl-mangling-mismatch-workaround=0 < %s \
; RUN:   | FileCheck %s --check-prefixes=FOLDED,EXACT
; RUN: opt -S -O3 -march=amdgcn -mattr=-xnack -aa-pipeline=basic-aa -amdgpu-use-native -amdgpu-prelink < %s \
; RUN:   | FileCheck %s --check-prefixes=FOLDED,NATIVE
; RUN: opt -S -O2 -amdgpu-simplify-libcall=0 < %s | FileCheck %s --check-prefixes=KEPT,EXACT
; RUN: opt -S -O0 < %s | FileCheck %s --check-prefixes=KEPT,EXACT
; RUN: opt -S -O2 -mtriple=x86_64-- < %s | FileCheck %s --check-prefixes=KEPT,EXACT

; FOLDED: fmul float %x, %x
; KEPT: call float @_Z3powff(
define float @square(float %x) {
  %two = fadd float 1.0, 1.0
  %square = call float @_Z3powff(float %x, float %two)
  ret float %square
}

; EXACT: call float @_Z3sinf(
; NATIVE: call float @_Z10native_sinf(
define float @sine(float %x) {
  %sine = call float @_Z3sinf(float %x)
  ret float %sine
}

declare float @_Z3powff(float, float)
declare float @_Z3sinf(float)
