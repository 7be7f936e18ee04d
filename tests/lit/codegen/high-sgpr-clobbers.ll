; RDNA has s102 to s105, which a callee must preserve. On GCN they do not exist, and the clobber means nothing.
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs %s -o - | FileCheck %s --check-prefix=RDNA
; RUN: llc -mcpu=gfx900 -verify-machineinstrs %s -o - | FileCheck %s --check-prefix=GCN --implicit-check-not=s102 --implicit-check-not=flat_scratch_lo
target triple = "amdgcn-amd-amdhsa"

; RDNA: s_mov_b32 [[COPY:s[0-9]+]], s102
; RDNA: s_nop 3
; RDNA: s_mov_b32 s102, [[COPY]]
; GCN: s_nop 3
define void @f() {
  call void asm sideeffect "s_nop 3", "~{s[102:105]}"()
  ret void
}
