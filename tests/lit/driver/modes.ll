; Kernels and calls in different math modes share a library function, and each gets its own behaviour. The flags of a
; call, and the attributes of a function that is no kernel, never reach into the user's own strict code.
; DEFINE: %{run} = wavesmith run %s --link %S/Inputs/library.ll --grid 1 out:f32:5
; RUN: %{run} --kernel precise | FileCheck %s --match-full-lines -DVALUES="9000 9001 9001 9000 9000"
; RUN: %{run} --kernel precise -O0 | FileCheck %s --match-full-lines -DVALUES="9000 9001 9001 9000 9000"
; RUN: %{run} --kernel precise -cl-finite-math-only | FileCheck %s --match-full-lines -DVALUES="9001 9001 9001 9001 9001"
; RUN: %{run} --kernel flushing | FileCheck %s --match-full-lines -DVALUES="9010 9011 9011 9010 9010"
; CHECK: [[VALUES]]

declare float @__ocml_describe()

define internal float @wrapper() {
  %result = call float @__ocml_describe()
  ret float %result
}

define internal float @strict() {
  %inner = call float @__ocml_describe()
  %result = call float @llvm.fabs.f32(float %inner)
  ret float %result
}

define internal float @relaxed() "no-nans-fp-math"="true" "no-infs-fp-math"="true" {
  %result = call float @strict()
  ret float %result
}

define internal void @all(ptr addrspace(1) %out) {
  %plain = call float @__ocml_describe()
  %finite = call nnan ninf float @__ocml_describe()
  %wrapped = call nnan ninf float @wrapper()
  %by_flags = call fast float @strict()
  %by_attributes = call float @relaxed()
  %a = insertvalue [5 x float] poison, float %plain, 0
  %b = insertvalue [5 x float] %a, float %finite, 1
  %c = insertvalue [5 x float] %b, float %wrapped, 2
  %d = insertvalue [5 x float] %c, float %by_flags, 3
  %e = insertvalue [5 x float] %d, float %by_attributes, 4
  store [5 x float] %e, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @precise(ptr addrspace(1) %out) {
  call void @all(ptr addrspace(1) %out)
  ret void
}

define amdgpu_kernel void @flushing(ptr addrspace(1) %out) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  call void @all(ptr addrspace(1) %out)
  ret void
}
