; Module-level assembly defines a macro, a number, data and a function, and refers to a variable of the IR.
; RUN: wavesmith run %s --mcpu gfx900 --grid 2 out:i32:2 | FileCheck %s
; RUN: llc -mcpu=gfx900 -filetype=obj %s -o %t.o && wavesmith run %t.o --grid 2 out:i32:2 | FileCheck %s
; RUN: llc -mcpu=gfx900 %s -o - | wavesmith asm -o %t.hsaco && wavesmith run %t.hsaco --grid 2 out:i32:2 | FileCheck %s
; CHECK: 1100 1108
; RUN: not llc -mcpu=gfx1100 %s -o - 2>&1 | FileCheck --check-prefix=ERROR %s
target triple = "amdgcn-amd-amdhsa"

module asm ".set doublings, 3"
module asm ".macro scale register\0A.rept doublings\0Av_lshlrev_b32 \\register, 1, \\register\0A.endr\0A.endm"
module asm ".data\0A.p2align 3\0Apointer: .quad base"
module asm ".text\0A.type add_hundred,@function\0Aadd_hundred: s_waitcnt 0"
; ERROR: module-asm.ll:[[#@LINE+1]]:1: error: in the assembly `v_addc_co_u32_e32 v0, vcc, 0, v0, vcc`
module asm "s_mov_b64 vcc, 0\0Av_addc_co_u32_e32 v0, vcc, 0, v0, vcc\0Av_add_u32 v0, 100, v0\0As_setpc_b64 s[30:31]"

@base = addrspace(1) global i32 1000
@pointer = external hidden addrspace(1) global ptr addrspace(1)
declare hidden i32 @add_hundred(i32)

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %scaled = call i32 asm "scale $0", "=v,0"(i32 %id)
  %called = call i32 @add_hundred(i32 %scaled)
  %address = load ptr addrspace(1), ptr addrspace(1) @pointer
  %base = load i32, ptr addrspace(1) %address
  %sum = add i32 %called, %base
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %slot
  ret void
}
