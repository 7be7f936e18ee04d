; LDS, then a branch, then a flat access.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -verify-machineinstrs < %s | FileCheck %s
; CHECK: s_cbranch
; CHECK: s_waitcnt_vscnt null, 0x0
; CHECK: flat_store_dword
target triple = "amdgcn-amd-amdhsa"
define void @lds_then_flat(ptr addrspace(3) %shared, ptr %any, i32 inreg %flag) {
  store i32 1, ptr addrspace(3) %shared
  %go = icmp ne i32 %flag, 0
  br i1 %go, label %then, label %end
then:
  store i32 2, ptr %any
  br label %end
end:
  ret void
}

; A load into LDS counts as LDS.
; CHECK-LABEL: into_lds_then_global:
; CHECK: s_cbranch
; CHECK: s_waitcnt_vscnt null, 0x0
; CHECK: global_store_dword
define amdgpu_kernel void @into_lds_then_global(ptr addrspace(3) %shared, ptr addrspace(1) %global, i32 %flag) {
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %global, ptr addrspace(3) %shared, i32 4, i32 0, i32 0)
  %go = icmp ne i32 %flag, 0
  br i1 %go, label %then, label %end
then:
  store i32 2, ptr addrspace(1) %global
  br label %end
end:
  ret void
}
