; RUN: opt -S -tbaa -dse -verify-each < %s | FileCheck %s

; CHECK-LABEL: @on_both_paths(
; CHECK-NOT: store i32 1
; CHECK: store i32 2
; CHECK: store i64 3
define void @on_both_paths(ptr %p, i1 %c) {
  store i32 1, ptr %p
  br i1 %c, label %left, label %right
left:
  store i32 2, ptr %p
  ret void
right:
  store i64 3, ptr %p
  ret void
}

; CHECK-LABEL: @on_one_path(
; CHECK: store i32 1
define void @on_one_path(ptr %p, i1 %c) {
  store i32 1, ptr %p
  br i1 %c, label %left, label %right
left:
  store i32 2, ptr %p
  br label %right
right:
  ret void
}

; CHECK-LABEL: @by_two_halves(
; CHECK-NOT: store i64
; CHECK-COUNT-2: store i32
define void @by_two_halves(ptr %p) {
  store i64 1, ptr %p
  %high = getelementptr i32, ptr %p, i32 1
  store i32 2, ptr %high
  store i32 3, ptr %p
  ret void
}

; CHECK-LABEL: @both_ends_of_a_fill(
; CHECK: [[START:%.*]] = getelementptr inbounds i8, ptr %p, i64 4
; CHECK: @llvm.memset{{.*}}(ptr align 4 [[START]], i8 0, i64 20,
define void @both_ends_of_a_fill(ptr %p) {
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 0, i64 32, i1 false)
  %end = getelementptr i8, ptr %p, i32 24
  store i64 2, ptr %end
  store i48 3, ptr %p
  ret void
}

; CHECK-LABEL: @constant_masks(
; CHECK-NOT: (<4 x i32> %covered
; CHECK: (<4 x i32> %wider
; CHECK: (<4 x i32> %last
define void @constant_masks(ptr %p, <4 x i32> %covered, <4 x i32> %wider, <4 x i32> %last) {
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %covered, ptr %p, <4 x i1> <i1 1, i1 0, i1 0, i1 0>)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %wider, ptr %p, <4 x i1> <i1 0, i1 1, i1 1, i1 0>)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %last, ptr %p, <4 x i1> <i1 1, i1 0, i1 1, i1 0>)
  ret void
}

; CHECK-LABEL: @same_mask(
; CHECK-NOT: (<4 x i32> %first
; CHECK: (<4 x i32> %second
; CHECK: (<4 x i16> %narrower
define void @same_mask(ptr %p, <4 x i32> %first, <4 x i32> %second, <4 x i16> %narrower, <4 x i1> %m) {
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %first, ptr %p, <4 x i1> %m)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %second, ptr %p, <4 x i1> %m)
  call void @llvm.masked.store.v4i16.p0(<4 x i16> %narrower, ptr %p, <4 x i1> %m)
  ret void
}

; CHECK-LABEL: @reads_of_other_memory(
; CHECK-NOT: store i32 1
; CHECK: store i32 2
define void @reads_of_other_memory(ptr addrspace(1) %p, ptr addrspace(3) %lds, ptr noalias %own, ptr %q) {
  store i32 1, ptr addrspace(1) %p, !tbaa !4, !alias.scope !8
  %by.space = load i32, ptr addrspace(3) %lds
  %by.noalias = load i32, ptr %own
  %by.type = load float, ptr %q, !tbaa !5
  %by.scope = load i32, ptr %q, !noalias !8
  store i32 2, ptr addrspace(1) %p, !tbaa !4, !alias.scope !8
  ret void
}

; CHECK-LABEL: @observed(
; CHECK: store i32 1
; CHECK: store i32 2
; CHECK: store i32 3
; CHECK: store volatile i32 4
; CHECK: store i32 5
define void @observed(ptr addrspace(1) %p, ptr %q) {
  store i32 1, ptr addrspace(1) %p, !tbaa !4
  %as.bytes = load i8, ptr %q, !tbaa !6
  store i32 2, ptr addrspace(1) %p, !tbaa !4
  call void @llvm.amdgcn.s.barrier()
  store i32 3, ptr addrspace(1) %p
  fence release
  store volatile i32 4, ptr addrspace(1) %p
  store i32 5, ptr addrspace(1) %p
  ret void
}

; The read cannot see the integer, but it can see the float that was there before.
; CHECK-LABEL: @reused_as_another_type(
; CHECK: store float
define float @reused_as_another_type(ptr %p, ptr %q) {
  store float 1.0, ptr %p, !tbaa !5
  %read = load float, ptr %q, !tbaa !5
  store i32 2, ptr %p, !tbaa !4
  ret float %read
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}
!7 = distinct !{!7, !9}
!8 = !{!7}
!9 = distinct !{!9}
