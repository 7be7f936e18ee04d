; Which flat pointers are known to point into one address space.
; RUN: opt -S -passes=infer-address-spaces -verify-each < %s | FileCheck %s

target triple = "amdgcn-amd-amdhsa"

@lds = addrspace(3) global i32 poison

; CHECK-LABEL: @from_the_host(
; CHECK: store i32 1, ptr addrspace(1)
define amdgpu_kernel void @from_the_host(ptr addrspace(1) %list) {
  %p = load ptr, ptr addrspace(1) %list
  store i32 1, ptr %p
  ret void
}

; The kernel's own pointer may be what it loads.
; CHECK-LABEL: @after_a_store(
; CHECK: store i32 1, ptr %p
define amdgpu_kernel void @after_a_store(ptr addrspace(1) %list, ptr addrspace(1) %other) {
  store ptr addrspacecast (ptr addrspace(3) @lds to ptr), ptr addrspace(1) %other
  %p = load ptr, ptr addrspace(1) %list
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @in_a_callee(
; CHECK: store i32 1, ptr %p
define void @in_a_callee(ptr addrspace(1) %list) {
  %p = load ptr, ptr addrspace(1) %list
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @or_null(
; CHECK: store i32 1, ptr addrspace(3)
define void @or_null(i1 %c) {
  %p = select i1 %c, ptr addrspacecast (ptr addrspace(3) @lds to ptr), ptr null
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @two_spaces(
; CHECK: store i32 1, ptr %p
define amdgpu_kernel void @two_spaces(i1 %c, ptr %global) {
  %p = select i1 %c, ptr addrspacecast (ptr addrspace(3) @lds to ptr), ptr %global
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @is_shared(
; CHECK: ret i1 true
define i1 @is_shared() {
  %r = call i1 @llvm.amdgcn.is.shared(ptr addrspacecast (ptr addrspace(3) @lds to ptr))
  ret i1 %r
}

; CHECK-LABEL: @may_be_null(
; CHECK: ret i1 %r
define i1 @may_be_null(ptr addrspace(3) %local) {
  %p = addrspacecast ptr addrspace(3) %local to ptr
  %r = call i1 @llvm.amdgcn.is.shared(ptr %p)
  ret i1 %r
}

; A cast back to LDS needs no test for null.
; CHECK-LABEL: @cast_back(
; CHECK-NOT: addrspacecast
; CHECK: ret ptr addrspace(3)
define ptr addrspace(3) @cast_back(ptr addrspace(3) %tile, i32 %index) {
  %flat = addrspacecast ptr addrspace(3) %tile to ptr
  %element = getelementptr inbounds i32, ptr %flat, i32 %index
  %back = addrspacecast ptr %element to ptr addrspace(3)
  ret ptr addrspace(3) %back
}
