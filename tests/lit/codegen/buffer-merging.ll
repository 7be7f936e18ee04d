; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck %s

; The ranges of the ids show that the offset is not negative.
; CHECK-LABEL: never_below:
; CHECK: buffer_load_b64
define amdgpu_kernel void @never_below(ptr addrspace(1) %memory, ptr addrspace(1) %out) {
  %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %memory, i16 0, i64 4096, i32 822243328)
  %group = call range(i32 0, 98) i32 @llvm.amdgcn.workgroup.id.x()
  %column = urem i32 %group, 7
  %first = getelementptr float, ptr addrspace(7) %buffer, i32 %column
  %second = getelementptr float, ptr addrspace(7) %first, i32 1
  %x = load float, ptr addrspace(7) %first
  %y = load float, ptr addrspace(7) %second
  %sum = fadd float %x, %y
  store float %sum, ptr addrspace(1) %out
  ret void
}

; With the index -1, the second load reads the buffer's first element, and a merged one would not.
; CHECK-LABEL: may_be_below:
; CHECK-COUNT-2: buffer_load_b32
define amdgpu_kernel void @may_be_below(ptr addrspace(1) %memory, ptr addrspace(1) %out, i32 %column) {
  %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %memory, i16 0, i64 4096, i32 822243328)
  %first = getelementptr float, ptr addrspace(7) %buffer, i32 %column
  %second = getelementptr float, ptr addrspace(7) %first, i32 1
  %x = load float, ptr addrspace(7) %first
  %y = load float, ptr addrspace(7) %second
  %sum = fadd float %x, %y
  store float %sum, ptr addrspace(1) %out
  ret void
}

; The function says that it does not mind.
; CHECK-LABEL: relaxed:
; CHECK: buffer_load_b64
define amdgpu_kernel void @relaxed(ptr addrspace(1) %memory, ptr addrspace(1) %out, i32 %column) "target-features"="+relaxed-buffer-oob-mode" {
  %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %memory, i16 0, i64 4096, i32 822243328)
  %first = getelementptr float, ptr addrspace(7) %buffer, i32 %column
  %second = getelementptr float, ptr addrspace(7) %first, i32 1
  %x = load float, ptr addrspace(7) %first
  %y = load float, ptr addrspace(7) %second
  %sum = fadd float %x, %y
  store float %sum, ptr addrspace(1) %out
  ret void
}
