; A shader's assembly gives the object that `llc` writes, with the settings for its driver.
; DEFINE: %{triple} = amdgcn--amdpal
; DEFINE: %{same} = llc -mcpu=gfx1030 -mtriple=%{triple} %s -o %t.s \
; DEFINE:   && llc -mcpu=gfx1030 -mtriple=%{triple} -filetype=obj %s -o %t.o \
; DEFINE:   && llvm-mc -mcpu=gfx1030 -triple=%{triple} -filetype=obj %t.s -o %t.text.o && cmp %t.o %t.text.o
; RUN: %{same}
; RUN: FileCheck %s --check-prefix=PAL < %t.s
; REDEFINE: %{triple} = amdgcn-mesa-mesa3d
; RUN: %{same}
; RUN: FileCheck %s --check-prefix=MESA < %t.s
; RUN: not wavesmith asm --mcpu gfx1030 %t.s -o %t.hsaco 2>&1 | FileCheck %s --check-prefix=LINKED

; Only the second input is used. 0x286cc is the address of SPI_PS_INPUT_ENA.
; PAL: {{^ +}}'0xa1b3 (SPI_PS_INPUT_ENA)': 0x2
; MESA: .long 165580
; MESA-NEXT: .long 2
; LINKED: error: a graphics driver takes a relocatable object
define amdgpu_ps float @main(<2 x float> %sample, <2 x float> %centre) {
  %i = extractelement <2 x float> %centre, i32 1
  ret float %i
}
