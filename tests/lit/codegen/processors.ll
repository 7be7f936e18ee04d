; How the processor is chosen, and what is refused.
; RUN: llc -mcpu=tahiti < %s | FileCheck %s --check-prefix=TAHITI
; RUN: llc -mtriple=amdgpu9.42-amd-amdhsa < %s | FileCheck %s --check-prefix=BY-TRIPLE
; RUN: llc -march=amdgcn -mcpu=gfx90a -mattr=+xnack,-sramecc < %s | FileCheck %s --check-prefix=SETTINGS
; RUN: llc -mcpu=gfx9-generic < %s | FileCheck %s --check-prefix=GENERIC
; RUN: llc -mcpu=gfx90a -mattr=-packed-fp32-ops < %s | FileCheck %s --check-prefix=UNPACKED
; RUN: not llc -mtriple=amdgcn-amd-linux -mcpu=gfx900 < %s 2>&1 | FileCheck %s --check-prefix=SYSTEM
; RUN: not llc -mtriple=amdgpu9.42-amd-amdhsa -mcpu=gfx90a < %s 2>&1 | FileCheck %s --check-prefix=MISMATCH
; RUN: not llc -mtriple=amdgpu8-amd-amdhsa -mcpu=gfx942 < %s 2>&1 | FileCheck %s --check-prefix=FAMILY
; RUN: not llc -mcpu=gfx900:xnack- -mattr=+xnack < %s 2>&1 | FileCheck %s --check-prefix=CONTRARY
; FAMILY: is not for gfx942; choose a processor whose name starts with gfx8
; CONTRARY: '+xnack' contradicts the target id
; RUN: not llc -mcpu=gfx900 -mattr=+tgsplit < %s 2>&1 | FileCheck %s --check-prefix=LACKING
; RUN: llc -mcpu=gfx900 -mattr=+mai-insts < %s | FileCheck %s --check-prefix=UNUSED
; UNUSED: .amdgcn_target "amdgcn-amd-amdhsa--gfx900"
; RUN: not llc -mcpu=gfx701:xnack+ < %s 2>&1 | FileCheck %s --check-prefix=NO-SETTING
; RUN: not llc -mcpu=gfx90a < %S/../../kernels/eight_bit_floats.ll 2>&1 | FileCheck %s --check-prefix=INTRINSIC
; RUN: wavesmith targets | FileCheck %s --check-prefix=TARGETS

; TAHITI: .amdgcn_target "amdgcn-amd-amdhsa--gfx600"
; BY-TRIPLE: .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
; SETTINGS: .amdgcn_target "amdgcn-amd-amdhsa--gfx90a:sramecc-:xnack+"
; SETTINGS: v_pk_mul_f32
; GENERIC: .amdgcn_target "amdgcn-amd-amdhsa--gfx9-generic"
; GENERIC: .amdhsa_code_object_version 6
; UNPACKED-COUNT-2: v_mul_f32
; SYSTEM: error: {{.*}}only amdhsa, amdpal and mesa3d are
; MISMATCH: error: {{.*}}gfx942{{.*}}gfx90a
; LACKING: error: {{.*}}is not on gfx900; it is on gfx90a, gfx942, gfx950
; NO-SETTING: error: {{.*}}gfx701 takes no settings
; INTRINSIC: error: {{.*}}not supported on gfx90a; it is on gfx942, gfx950
; TARGETS: gfx600 {{.*}} tahiti
; TARGETS: gfx950 {{.*}} 160 KiB {{.*}} mfma fp8
; TARGETS: gfx9-4-generic
; TARGETS: gfx1100 32 64 {{.*}} wmma

define <2 x float> @product(<2 x float> %a, <2 x float> %b) {
  %product = fmul <2 x float> %a, %b
  ret <2 x float> %product
}
