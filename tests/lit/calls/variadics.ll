; Variable arguments of several sizes, one in memory, a copied list, and a call through a pointer that differs by lane.
; DEFINE: %{run} = wavesmith run %s --grid 2 out:i32:2 --verify-each
; RUN: %{run} --mcpu gfx900 -O0 | FileCheck %s --match-full-lines
; RUN: %{run} --mcpu gfx1201 | FileCheck %s --match-full-lines
; CHECK: 4321 -7
target triple = "amdgcn-amd-amdhsa"

define i32 @sum(i32 %first, ...) {
  %list = alloca ptr, addrspace(5)
  %copy = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %byte = va_arg ptr addrspace(5) %list, i8
  call void @llvm.va_copy.p5(ptr addrspace(5) %copy, ptr addrspace(5) %list)
  %skipped = va_arg ptr addrspace(5) %list, double
  %real = va_arg ptr addrspace(5) %copy, double
  %pair = va_arg ptr addrspace(5) %copy, { i32, i32 }
  call void @llvm.va_end.p5(ptr addrspace(5) %copy)
  call void @llvm.va_end.p5(ptr addrspace(5) %list)
  %tens = zext i8 %byte to i32
  %hundreds = fptosi double %real to i32
  %thousands = extractvalue { i32, i32 } %pair, 1
  %a = add i32 %first, %tens
  %b = add i32 %a, %hundreds
  %c = add i32 %b, %thousands
  ret i32 %c
}

define i32 @ignore(i32 %first, ...) {
  ret i32 -7
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %pair = alloca { i32, i32 }, addrspace(5)
  store { i32, i32 } { i32 9, i32 4000 }, ptr addrspace(5) %pair
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %id, 0
  %callee = select i1 %is_first, ptr @sum, ptr @ignore
  %result = call i32 (i32, ...) %callee(i32 1, i8 20, double 300.0, ptr addrspace(5) byval({ i32, i32 }) %pair)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
