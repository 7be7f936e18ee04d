; The waves of a work-group may have different first caches, so its scope needs what the agent's does there.
; RUN: llc -mcpu=gfx90a -verify-machineinstrs < %s | FileCheck --check-prefixes=CHECK,CDNA2 -DOTHER=0 %s
; RUN: llc -mcpu=gfx942 -mattr=+tgsplit -verify-machineinstrs < %s | FileCheck --check-prefixes=CHECK,CDNA3 -DOTHER=1 %s
; RUN: not llc -mcpu=gfx900 -mattr=+tgsplit < %s 2>&1 | FileCheck --check-prefix=LACKING %s
; LACKING: '+tgsplit' is not on gfx900

; CHECK-LABEL: split:
; CDNA2:      global_load_dword {{.*}} glc
; CDNA3:      global_load_dword {{.*}} sc0
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CDNA2-NEXT: buffer_wbinvl1_vol
; CDNA3-NEXT: buffer_inv sc0
; CHECK:      .amdhsa_tg_split 1
define amdgpu_kernel void @split(ptr addrspace(1) %p) "target-features"="+tgsplit" {
  %value = load atomic i32, ptr addrspace(1) %p syncscope("workgroup") acquire, align 4
  store i32 %value, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: other:
; CHECK: .amdhsa_tg_split [[OTHER]]
define amdgpu_kernel void @other() {
  ret void
}

; A split work-group would get no LDS, so this one stays whole.
; CHECK-LABEL: with_lds:
; CHECK: .amdhsa_tg_split 0
@shared = internal addrspace(3) global i32 poison
define amdgpu_kernel void @with_lds() "target-features"="+tgsplit" {
  store volatile i32 1, ptr addrspace(3) @shared
  ret void
}
