; A pointer that walks over the hidden arguments may read any of them.

; RUN: wavesmith compile %s --mcpu gfx900 -O0 -S | FileCheck %s
; CHECK: hidden_completion_action
; CHECK: hidden_dynamic_lds_size

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @first_nonzero(ptr addrspace(3) %out) {
entry:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  br label %read

read:
  %field = phi ptr addrspace(4) [ %hidden, %entry ], [ %next, %read ]
  %word = load i64, ptr addrspace(4) %field
  %next = getelementptr i64, ptr addrspace(4) %field, i64 1
  %is_zero = icmp eq i64 %word, 0
  br i1 %is_zero, label %read, label %done

done:
  store i64 %word, ptr addrspace(3) %out
  ret void
}
