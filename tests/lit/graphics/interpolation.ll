; Each lane gets P0 + i * P10 + j * P20 of its primitive. Bit 16 of the mask starts a new one at the second quad.
; DEFINE: %{run} = wavesmith run-shader - u32:0x10000 --vgpr f32:0,1 --vgpr f32:0,0,1,1 --exec 0x9f \
; DEFINE:   --parameters f32:1,2,4 --parameters f32:10,20,40 | FileCheck %s --match-full-lines
; RUN: sed 's/;LDS//' %s | llc -mcpu=gfx600 -filetype=obj -verify-machineinstrs | %{run}
; RUN: sed 's/;LDS//' %s | llc -mcpu=gfx1030 -filetype=obj -verify-machineinstrs | %{run}
; RUN: sed 's/;QUADS//' %s | llc -mcpu=gfx1100 -filetype=obj -verify-machineinstrs | %{run}
; RUN: sed 's/;QUADS//' %s | llc -mcpu=gfx1201 -filetype=obj -verify-machineinstrs | %{run}
; CHECK: export mrt1 done, exec 0x9f
; CHECK-NEXT: y: 1 3 5 7 10 - - 70
target triple = "amdgcn--amdpal"

define amdgpu_ps void @main(i32 inreg %mask, float %i, float %j) {
;LDS %first = call float @llvm.amdgcn.interp.p1(float %i, i32 0, i32 0, i32 %mask)
;LDS %value = call float @llvm.amdgcn.interp.p2(float %first, float %j, i32 0, i32 0, i32 %mask)
;QUADS %all = call float @llvm.amdgcn.lds.param.load(i32 0, i32 0, i32 %mask)
;QUADS %first = call float @llvm.amdgcn.interp.inreg.p10(float %all, float %i, float %all)
;QUADS %value = call float @llvm.amdgcn.interp.inreg.p2(float %all, float %j, float %first)
  call void @llvm.amdgcn.exp(i32 1, i32 2, float poison, float %value, float poison, float poison, i1 true, i1 false)
  ret void
}
