; RUN: wavesmith run %s %S/Inputs/twice.ll --grid 1 out:i32:1 | FileCheck %s --match-full-lines
; CHECK: 42

; RUN: not wavesmith compile %s %S/Inputs/twice.ll %S/Inputs/twice.ll -o %t 2>&1 | FileCheck %s --check-prefix=AGAIN
; AGAIN: twice.ll:1:12: error: '@twice' is defined in two modules

; RUN: not wavesmith compile %s %S/Inputs/twice.ll --mcpu fiji -S 2>&1 | FileCheck %s --check-prefix=OTHER
; OTHER: twice.ll was made for gfx900, not for gfx803

; RUN: not wavesmith compile %s --mcpu gfx900 -o %t 2>&1 | FileCheck %s --check-prefix=UNDEFINED
; UNDEFINED: error: {{.*}}twice

; RUN: not wavesmith compile %s --mcpu gfx900 --device-libs %S -o %t 2>&1 | FileCheck %s --check-prefix=FOLDER
; FOLDER: there is no ocml.bc in

; RUN: not wavesmith compile x.cl --mcpu gfx900 --clang %t.none -cl-std=CL2.0 2>&1 | FileCheck %s --check-prefix=CLANG
; CLANG: error: cannot run {{.*}}.none

declare i32 @twice(i32)

define amdgpu_kernel void @answer(ptr addrspace(1) %out) {
  %value = call i32 @twice(i32 21)
  store i32 %value, ptr addrspace(1) %out
  ret void
}
