; Inlining does not add up frames that calls would have used one after the other.
; RUN: opt -S -O2 < %s | llc -mcpu=gfx900 | FileCheck --check-prefix=SIZE %s
; RUN: wavesmith run %s --mcpu gfx900 -O0 --kernel many --grid 1 out:i32:1 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --kernel many --grid 1 out:i32:1 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --kernel many --grid 1 out:i32:1 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --kernel many --grid 1 out:i32:1 i32:5 | FileCheck --match-full-lines %s
; CHECK: 10
define internal i32 @pick(i32 %index, i32 %value) {
  %table = alloca [1024 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %index
  store volatile i32 %value, ptr addrspace(5) %at
  %result = load volatile i32, ptr addrspace(5) %at
  ret i32 %result
}

define internal i32 @apart(i32 %index, i32 %value) noinline {
  %table = alloca [1024 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %index
  store volatile i32 %value, ptr addrspace(5) %at
  ret i32 %value
}

; SIZE-LABEL: many:
; SIZE-NOT: s_swappc
; SIZE: .amdhsa_private_segment_fixed_size 4096
define amdgpu_kernel void @many(ptr addrspace(1) %out, i32 %index) {
  %a = call i32 @pick(i32 %index, i32 1)
  %b = call i32 @pick(i32 %index, i32 2)
  %c = call i32 @pick(i32 %index, i32 3)
  %d = call i32 @pick(i32 %index, i32 4)
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

; SIZE-LABEL: beside_a_call:
; SIZE: .amdhsa_private_segment_fixed_size 4096
define amdgpu_kernel void @beside_a_call(ptr addrspace(1) %out, i32 %index) {
  %a = call i32 @pick(i32 %index, i32 1)
  %b = call i32 @apart(i32 %index, i32 %a)
  store i32 %b, ptr addrspace(1) %out
  ret void
}
