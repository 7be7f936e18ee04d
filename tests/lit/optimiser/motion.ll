; What may move or merge, and what must not.
; RUN: opt -S -O2 -verify-each < %s | FileCheck %s

; CHECK-LABEL: @short_branch(
; CHECK-NOT: br i1
; CHECK: select i1 %c
define i32 @short_branch(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = mul i32 %x, 3
  br label %join
join:
  %result = phi i32 [ %y, %then ], [ 1, %entry ]
  ret i32 %result
}

; CHECK-LABEL: @convergent(
; CHECK: @llvm.amdgcn.ballot
; CHECK: br i1 %c
; CHECK: @llvm.amdgcn.ballot
define i64 @convergent(i1 %c, i1 %vote) {
entry:
  %all = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  br i1 %c, label %then, label %join
then:
  %some = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  br label %join
join:
  %result = phi i64 [ %some, %then ], [ %all, %entry ]
  ret i64 %result
}

; CHECK-LABEL: @across_a_barrier(
; CHECK-NEXT: store i32 1
; CHECK-NEXT: @llvm.amdgcn.s.barrier
; CHECK-NEXT: %after = load i32
; CHECK-NEXT: add i32 %after, 1
define i32 @across_a_barrier(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  %before = load i32, ptr addrspace(3) %p
  call void @llvm.amdgcn.s.barrier()
  %after = load i32, ptr addrspace(3) %p
  %sum = add i32 %before, %after
  ret i32 %sum
}

; CHECK-LABEL: @invariants(
; CHECK: %hoisted = load i32
; CHECK: loop:
; CHECK: %flag = load volatile i32
; CHECK: %guarded = load i32
; CHECK: udiv
define i32 @invariants(ptr addrspace(4) %p, ptr addrspace(4) %q, ptr addrspace(1) %flags, i32 %x) {
entry:
  br label %loop
loop:
  %hoisted = load i32, ptr addrspace(4) %p
  %flag = load volatile i32, ptr addrspace(1) %flags
  %done = icmp eq i32 %flag, %hoisted
  br i1 %done, label %exit, label %body
body:
  %guarded = load i32, ptr addrspace(4) %q
  %quotient = udiv i32 %guarded, %x
  %again = icmp ne i32 %flag, %quotient
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %flag
}

; CHECK-LABEL: @unrolled(
; CHECK-NEXT: entry:
; CHECK-NEXT: store volatile i32 4
; CHECK-NEXT: store volatile i32 2
; CHECK-NEXT: store volatile i32 1
; CHECK-NEXT: ret void
define void @unrolled(ptr %p) {
entry:
  br label %test
test:
  %step = phi i32 [ 4, %entry ], [ %half, %body ]
  %more = icmp ne i32 %step, 0
  br i1 %more, label %body, label %exit
body:
  store volatile i32 %step, ptr %p
  %half = lshr i32 %step, 1
  br label %test
exit:
  ret void
}

; CHECK-LABEL: @not_unrolled(
; CHECK: store volatile
; CHECK-NOT: store volatile
; CHECK: !llvm.loop
define void @not_unrolled(ptr %p) {
entry:
  br label %test
test:
  %step = phi i32 [ 4, %entry ], [ %half, %body ]
  %more = icmp ne i32 %step, 0
  br i1 %more, label %body, label %exit
body:
  store volatile i32 %step, ptr %p
  %half = lshr i32 %step, 1
  br label %test, !llvm.loop !0
exit:
  ret void
}

; CHECK-LABEL: @spaces(
; CHECK: store i32 1, ptr addrspace(3)
; CHECK: store i32 2, ptr %mixed
define void @spaces(i1 %c, ptr addrspace(3) %a, ptr addrspace(3) %b, ptr %unknown) {
  %flat.a = addrspacecast ptr addrspace(3) %a to ptr
  %flat.b = addrspacecast ptr addrspace(3) %b to ptr
  %either = select i1 %c, ptr %flat.a, ptr %flat.b
  %mixed = select i1 %c, ptr %flat.a, ptr %unknown
  store i32 1, ptr %either
  store i32 2, ptr %mixed
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
