; A derivative turns on the helper lanes of each quad, and those neither store nor export. Lanes 0 and 3 are live.
; DEFINE: %{run} = wavesmith run-shader - out:i32:5 --vgpr f32:1,2,4,8 --vgpr u32:0,1,2,3 --exec 9 --function
; RUN: llc -mcpu=gfx900 -filetype=obj -verify-machineinstrs %s -o %t.o
; RUN: %{run} stores < %t.o | FileCheck %s --match-full-lines --check-prefix=STORES
; RUN: %{run} demotes < %t.o | FileCheck %s --match-full-lines --check-prefix=DEMOTES
; RUN: %{run} kills_all < %t.o | FileCheck %s --match-full-lines --check-prefix=KILLS
; RUN: llc -mcpu=gfx1201 -filetype=obj -verify-machineinstrs -O0 %s -o %t.o
; RUN: %{run} stores < %t.o | FileCheck %s --match-full-lines --check-prefix=STORES
; RUN: %{run} demotes < %t.o | FileCheck %s --match-full-lines --check-prefix=DEMOTES
target triple = "amdgcn--amdpal"

; STORES: return, exec 0x9
; STORES-NEXT: v0: 2 - - 2
; STORES-NEXT: 1 0 0 1 2
define amdgpu_ps float @stores(ptr addrspace(1) inreg %out, float %x, i32 %lane) {
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 1, ptr addrspace(1) %slot
  %counter = getelementptr i32, ptr addrspace(1) %out, i32 4
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 monotonic
  %bits = bitcast float %x to i32
  %second = call i32 @llvm.amdgcn.mov.dpp(i32 %bits, i32 85, i32 15, i32 15, i1 true)
  %value = bitcast i32 %second to float
  %result = call float @llvm.amdgcn.wqm(float %value)
  ret float %result
}

; Lane 3 is demoted, and still gives lane 0 its value.
; DEMOTES: return, exec 0x1
; DEMOTES-NEXT: v0: 16
define amdgpu_ps float @demotes(ptr addrspace(1) inreg %out, float %x) {
  %stays = fcmp olt float %x, 8.0
  call void @llvm.amdgcn.wqm.demote(i1 %stays)
  %doubled = fadd float %x, %x
  %bits = bitcast float %doubled to i32
  %last = call i32 @llvm.amdgcn.mov.dpp(i32 %bits, i32 255, i32 15, i32 15, i1 true)
  %value = bitcast i32 %last to float
  %result = call float @llvm.amdgcn.wqm(float %value)
  ret float %result
}

; KILLS: export null done vm, exec 0x0
define amdgpu_ps void @kills_all(ptr addrspace(1) inreg %out, float %x) {
  %stays = fcmp olt float %x, 0.0
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @llvm.amdgcn.exp(i32 0, i32 1, float %x, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}
