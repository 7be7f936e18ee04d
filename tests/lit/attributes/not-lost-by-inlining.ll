; RUN: not wavesmith compile %s --mcpu gfx900 -o %t 2>&1 | FileCheck %s
define internal void @forbidden() "dontcall-error"="use the other one" {
  ret void
}

define amdgpu_kernel void @k() {
; CHECK: :[[#@LINE+1]]:3: error: 'forbidden' must not be called: use the other one
  call void @forbidden()
  ret void
}
