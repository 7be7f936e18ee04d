; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck --check-prefix=TEXT %s
; RUN: llc -mcpu=gfx1100 < %s | wavesmith asm -o %t.assembled
; RUN: llc -mcpu=gfx1100 -filetype=obj < %s -o %t.o
; RUN: wavesmith compile %s -g --mcpu gfx1100 -o %t.hsaco
; RUN: wavesmith disasm %t.hsaco | FileCheck --check-prefix=FILE %s
; RUN: wavesmith run %t.assembled --grid 1 out:i32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %t.o --grid 1 out:i32:1 | FileCheck --match-full-lines %s
; RUN: wavesmith run %t.hsaco --grid 1 out:i32:1 | FileCheck --match-full-lines %s
; CHECK: 11
; FILE-DAG: section .text.cold
; FILE-DAG: section entry points

; TEXT:     .section .text.cold,"ax",@progbits
; TEXT-NOT: .text
; TEXT:     cold:
define internal i32 @cold(i32 %x) noinline section ".text.cold" {
  %result = add i32 %x, 1
  ret i32 %result
}

; TEXT: .text
; TEXT: plain:
define internal i32 @plain(i32 %x) noinline {
  %double = shl i32 %x, 1
  %result = call i32 @cold(i32 %double)
  ret i32 %result
}

; TEXT: .section "entry points","ax",@progbits
; TEXT: k:
define amdgpu_kernel void @k(ptr addrspace(1) %out) section "entry points" {
  %result = call i32 @plain(i32 5)
  store i32 %result, ptr addrspace(1) %out
  ret void
}
