; The stores to an LDS variable that nothing reads are deleted.
; RUN: opt -S -passes=amdgpu-unread-lds -verify-each < %s | FileCheck %s

target triple = "amdgcn-amd-amdhsa"

; Debug information does not count as a use.
@unread = internal addrspace(3) global [2 x i32] poison, !dbg !0
@read = internal addrspace(3) global [2 x i32] poison
@escaping = internal addrspace(3) global [2 x i32] poison
@volatile = internal addrspace(3) global [2 x i32] poison
@visible = addrspace(3) global i32 poison

; CHECK-LABEL: @only_stores(
; CHECK-NEXT: ret void
define void @only_stores(i32 %i) {
  %p = getelementptr i32, ptr addrspace(3) @unread, i32 %i
  store i32 1, ptr addrspace(3) %p
  ret void
}

; CHECK-LABEL: @read_elsewhere(
; CHECK: store i32 1
define void @read_elsewhere() {
  store i32 1, ptr addrspace(3) @read
  ret void
}

define i32 @reader() {
  %x = load i32, ptr addrspacecast (ptr addrspace(3) @read to ptr)
  ret i32 %x
}

; CHECK-LABEL: @address_escapes(
; CHECK: store i32 1
define i32 @address_escapes() {
  store i32 1, ptr addrspace(3) @escaping
  ret i32 ptrtoint (ptr addrspace(3) @escaping to i32)
}

; CHECK-LABEL: @volatile_store(
; CHECK: store volatile i32 1
define void @volatile_store() {
  store volatile i32 1, ptr addrspace(3) @volatile
  ret void
}

; CHECK-LABEL: @other_modules_may_read(
; CHECK: store i32 1
define void @other_modules_may_read() {
  store i32 1, ptr addrspace(3) @visible
  ret void
}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "unread", isLocal: true, isDefinition: true)
