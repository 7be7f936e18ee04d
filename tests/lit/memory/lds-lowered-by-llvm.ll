; IR that LLVM has lowered fixes its addresses, sizes and kernel numbers, and a table of its own relies on them.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 1 out:i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 1 out:i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 1 out:i32:3 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 1 out:i32:3 | FileCheck --match-full-lines %s
; CHECK: 64 128 5
@placed = internal addrspace(3) global i32 poison, !absolute_symbol !0
@free = internal addrspace(3) global i32 poison

define internal i32 @number() noinline {
  %id = call i32 @llvm.amdgcn.lds.kernel.id()
  ret i32 %id
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-lds-size"="128" !llvm.amdgcn.lds.kernel.id !1 {
  %id = call i32 @number()
  %first = insertelement <3 x i32> poison, i32 ptrtoint (ptr addrspace(3) @placed to i32), i32 0
  %second = insertelement <3 x i32> %first, i32 ptrtoint (ptr addrspace(3) @free to i32), i32 1
  %all = insertelement <3 x i32> %second, i32 %id, i32 2
  store <3 x i32> %all, ptr addrspace(1) %out, align 4
  ret void
}

!0 = !{i32 64, i32 65}
!1 = !{i32 5}
