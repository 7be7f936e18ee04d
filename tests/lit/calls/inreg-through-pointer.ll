; A call through a pointer cannot know which inputs its callee does without, so both sides leave all their SGPRs alone.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 1 out:i32:1 i32:0 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 1 out:i32:1 i32:0 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 1 out:i32:1 i32:0 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 1 out:i32:1 i32:0 | FileCheck --match-full-lines %s
; CHECK: 12
@table = addrspace(1) global [1 x ptr] [ptr @triple]

define i32 @triple(i32 inreg %x) "amdgpu-no-dispatch-ptr" {
  %result = mul i32 %x, 3
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %index) {
  %entry = getelementptr ptr, ptr addrspace(1) @table, i32 %index
  %callee = load ptr, ptr addrspace(1) %entry
  %result = call i32 %callee(i32 inreg 4)
  store i32 %result, ptr addrspace(1) %out
  ret void
}
