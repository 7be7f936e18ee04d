; LLVM's and clang's flags: those that change the output, those that do nothing, and misspelt ones.

; DEFINE: %{llc} = llc -mcpu=gfx1030 %s -o -
; RUN: %{llc} -global-isel -global-isel-abort 2 | FileCheck %s --check-prefixes=APART,DENORMALS
; RUN: %{llc} -fp-contract=fast -denormal-fp-math-f32=preserve-sign | FileCheck %s --check-prefixes=FUSED,FLUSHES
; APART: v_mul_f32
; FUSED: v_{{fma|mad}}_f32
; DENORMALS: .amdhsa_float_denorm_mode_32 3
; FLUSHES: .amdhsa_float_denorm_mode_32 0

; RUN: %{llc} -function-sections -amdhsa-code-object-version 4 -show-mc-encoding | FileCheck %s --check-prefix=OBJECT
; OBJECT: .amdhsa_code_object_version 4
; OBJECT: .section {{"?}}.text.k
; OBJECT: s_endpgm ; encoding: [0x00,0x00,0x81,0xbf]

; RUN: opt -S -Oz %s | FileCheck %s --check-prefix=SMALL
; SMALL: minsize

; RUN: not %{llc} -fp-contrct=off 2>&1 | FileCheck %s --check-prefix=TYPO -DNEAREST=-fp-contract
; RUN: not %{llc} -global-isle 2>&1 | FileCheck %s --check-prefix=TYPO -DNEAREST=-global-isel
; RUN: not %{llc} -mattr=+xnak 2>&1 | FileCheck %s --check-prefix=TYPO -DNEAREST=xnack
; TYPO: '[[NEAREST]]'

; A build system repeats flags, and the last one holds.
; DEFINE: %{compile} = wavesmith compile %s -mcpu gfx1030 -S
; RUN: %{compile} -S -O4 -Os -g0 -g -gdwarf-4 -gline-tables-only -mwavefrontsize64 | FileCheck %s --check-prefix=LINES
; RUN: %{compile} -g -g0 -fPIC -Wall -pthread 2>&1 | FileCheck %s --check-prefix=APART --implicit-check-not=.loc --implicit-check-not=warning
; LINES: .loc 1 7
; LINES: .amdhsa_wavefront_size32 0

; RUN: %{compile} -ffast-math 2>&1 | FileCheck %s --check-prefix=UNUSED
; UNUSED: warning: -ffast-math does nothing, since no input goes through clang
; RUN: not %{compile} -emit-llvm 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; UNKNOWN: unexpected argument '--emit-llvm'
; RUN: %{llc} -filetype=obj > %t.o
; RUN: not wavesmith compile %s --mcpu gfx1030 --link %t.o 2>&1 | FileCheck %s --check-prefix=LINK
; LINK: --link takes IR; give the archive or object {{.*}} as an input
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b, float %c) !dbg !2 {
  %product = fmul float %a, %b, !dbg !4
  %sum = fadd float %product, %c, !dbg !4
  store float %sum, ptr addrspace(1) %out, !dbg !4
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "k.c", directory: "/")
!2 = distinct !DISubprogram(name: "k", file: !1, line: 7, scopeLine: 7, unit: !0, spFlags: DISPFlagDefinition)
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DILocation(line: 7, scope: !2)
