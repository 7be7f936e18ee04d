; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s

; Whole-wave values that are never live at once share their registers.
; CHECK: NumVgprs: {{[1-5]$}}
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x0 = call i32 @llvm.amdgcn.workitem.id.x()
  %a1 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x0, i32 1)
  %b1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a1, i32 273, i32 15, i32 15, i1 false)
  %x1 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b1)
  %a2 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x1, i32 2)
  %b2 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a2, i32 273, i32 15, i32 15, i1 false)
  %x2 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b2)
  %a3 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x2, i32 3)
  %b3 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a3, i32 273, i32 15, i32 15, i1 false)
  %x3 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b3)
  %a4 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x3, i32 4)
  %b4 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a4, i32 273, i32 15, i32 15, i1 false)
  %x4 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b4)
  %a5 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x4, i32 5)
  %b5 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a5, i32 273, i32 15, i32 15, i1 false)
  %x5 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b5)
  %a6 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x5, i32 6)
  %b6 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a6, i32 273, i32 15, i32 15, i1 false)
  %x6 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b6)
  store i32 %x6, ptr addrspace(1) %p
  ret void
}
