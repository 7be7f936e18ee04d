; A listing goes on after a wrong instruction. gfx12's halves of registers need no flag.
; RUN: not llvm-mc -arch=amdgcn -mcpu=gfx1201 -show-encoding %s 2> %t.errors | FileCheck %s
; RUN: FileCheck --check-prefix=ERROR %s < %t.errors
; RUN: echo '0x81,0x05,0x00,0x65' | llvm-mc -triple amdgcn -mcpu=gfx1201 -disassemble | FileCheck --check-prefix=BYTES %s
; BYTES: v_add_f16_e32 v0.h, v1.h, v2.l

v_add_f16 v0.h, v1.h, v2.l
; CHECK: v_add_f16_e32 v0.h, v1.h, v2.l ; encoding: [0x81,0x05,0x00,0x65]
; ERROR: llvm-mc.s:[[#@LINE+1]]:1: error: 'v_mac_f32' is not an instruction of gfx1201
v_mac_f32 v0, v1, v2
v_mov_b32 v0, v1 row_shl:1 bound_ctrl:0
; CHECK: encoding: [0xfa,0x02,0x00,0x7e,0x01,0x01,0x01,0xff]
s_add_u32 s0, s0, table@rel32@lo+4
; CHECK: s_add_u32 s0, s0, table@rel32@lo+4 ; encoding: [0x00,0xff,0x00,0x80,A,A,A,A]
