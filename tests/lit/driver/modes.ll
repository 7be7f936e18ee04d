; Kernels and calls in different math modes share a library function, and each gets its own behaviour.
; DEFINE: %{run} = wavesmith run %s --link %S/Inputs/library.ll --grid 1 out:f32:2
; RUN: %{run} --kernel precise | FileCheck %s --match-full-lines -DVALUES="9000 9001"
; RUN: %{run} --kernel precise -O0 | FileCheck %s --match-full-lines -DVALUES="9000 9001"
; RUN: %{run} --kernel precise -cl-finite-math-only | FileCheck %s --match-full-lines -DVALUES="9001 9001"
; RUN: %{run} --kernel flushing | FileCheck %s --match-full-lines -DVALUES="9010 9011"
; CHECK: [[VALUES]]

declare float @describe()

define internal void @both(ptr addrspace(1) %out) {
  %plain = call float @describe()
  %finite = call nnan ninf float @describe()
  %second = getelementptr float, ptr addrspace(1) %out, i32 1
  store float %plain, ptr addrspace(1) %out
  store float %finite, ptr addrspace(1) %second
  ret void
}

define amdgpu_kernel void @precise(ptr addrspace(1) %out) {
  call void @both(ptr addrspace(1) %out)
  ret void
}

define amdgpu_kernel void @flushing(ptr addrspace(1) %out) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  call void @both(ptr addrspace(1) %out)
  ret void
}
