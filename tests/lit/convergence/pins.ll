; RUN: opt -S -passes=simplifycfg -verify-each < %s | FileCheck %s

; A block that needs its round keeps an edge to the header.
; CHECK-LABEL: @convergent(
; CHECK:         @llvm.amdgcn.ballot
; CHECK-NEXT:    br i1 false, label %loop,
define i64 @convergent(ptr %p) {
entry:
  br label %loop
loop:
  %c = load volatile i1, ptr %p
  br i1 %c, label %found, label %latch
found:
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  br label %latch
latch:
  %done = phi i1 [ true, %found ], [ false, %loop ]
  %result = phi i64 [ %mask, %found ], [ 0, %loop ]
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %result
}

; Any other block leaves the loop.
; CHECK-LABEL: @plain(
; CHECK:         store i32 1
; CHECK-NEXT:    ret void
define void @plain(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %c = load volatile i1, ptr %p
  br i1 %c, label %found, label %latch
found:
  store i32 1, ptr %q
  br label %latch
latch:
  %done = phi i1 [ true, %found ], [ false, %loop ]
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
