; RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -I %S/Inputs --defsym WIDTH=2 %s > %t.s
; RUN: FileCheck --match-full-lines %s < %t.s
; The listing assembles to the object of its source.
; RUN: wavesmith asm -c --mcpu gfx900 -I %S/Inputs --defsym WIDTH=2 %s | wavesmith disasm > %t.direct
; RUN: wavesmith asm -c --mcpu gfx900 %t.s | wavesmith disasm | diff - %t.direct
; RUN: not wavesmith asm -c --mcpu gfx900 -I %S/Inputs --defsym WIDTH=8 %s 2>&1 | FileCheck --check-prefix=CHAIN %s

.include "registers.inc"

; CHAIN: registers.inc:6:5: error: out of VGPRs
; CHAIN: note: in the expansion of 'allocate' at {{.*}}macros.s:[[#@LINE+4]]:3
; CHAIN-NEXT: note: in the expansion of 'clear' at {{.*}}macros.s:[[#@LINE+10]]:1
allocate id
.macro clear name, count
  allocate count = \count, name = \name
  i = 0
  .rept \count
    v_mov_b32 v[\name + i], 0
    i = i + 1
  .endr
.endm
clear sums WIDTH
; CHECK: v_mov_b32_e32 v1, 0
; CHECK: v_mov_b32_e32 v2, 0

; Blanks part arguments, but not around an operator or in parentheses, and strings lose their quotes.
.macro show a, b=7, rest:vararg
  .ascii "\a|\b|\rest"
.endm
show 1 + 2 (3 4) x, y ; a comment
show "p, q"
; CHECK: .ascii "1+2|(3 4)|x, y"
; CHECK-NEXT: .ascii "p, q|7|"

.irp op, add, sub
  .irpc n, 45
    s_\op\()_u32 s\n, s\n, 1
  .endr
.endr
; CHECK-NEXT: s_add_u32 s4, s4, 1
; CHECK-NEXT: s_add_u32 s5, s5, 1
; CHECK-NEXT: s_sub_u32 s4, s4, 1
; CHECK-NEXT: s_sub_u32 s5, s5, 1

.macro count_down n
  .ifeq \n
    .exitm
  .endif
  step\@: .byte \n
  count_down (\n - 1)
.endm
count_down 2
; CHECK-NEXT: step5:
; CHECK-NEXT: .byte 2
; CHECK-NEXT: step6:
; CHECK-NEXT: .byte 1

.purgem show
.altmacro
.macro show value, text
  .ascii "value&: text"
.endm
show %WIDTH * 21, <a, !>b>
.noaltmacro
; CHECK-NEXT: .ascii "42: a, >b"

.ifdef missing
  .if missing / 0
    no instruction
  .endif
.elseif .amdgcn.gfx_generation_number == 9
  .ifnc a b, a b
    .err
  .else
    .byte 'x'
  .endif
.else
  .err
.endif
; CHECK-NEXT: .byte 120

; A symbol may be set in terms of one that is set later.
late = early + 1
early = 2
s_mov_b32 s[late], 0
; CHECK: s_mov_b32 s3, 0
