; `-c` writes an object that `compile` links later, and `--internalize` keeps only what the kernels need.

; RUN: wavesmith compile %s --mcpu gfx900 -c -o %t.o
; RUN: wavesmith run %t.o --grid 1 out:u32:1 | FileCheck %s --check-prefix=RESULT
; RESULT: {{^42$}}

; RUN: wavesmith compile %s --mcpu gfx900 -S | FileCheck %s --check-prefix=ALL
; ALL: {{^}}unused:
; RUN: wavesmith compile %s --mcpu gfx900 -S --internalize | FileCheck %s --implicit-check-not=unused:
; CHECK: {{^}}kernel:

define i32 @unused() {
  ret i32 1
}

define i32 @answer() {
  ret i32 42
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %value = call i32 @answer()
  store i32 %value, ptr addrspace(1) %out
  ret void
}
