; Lanes leave a loop for more blocks than get a mask each, so each lane keeps its target's number. That is the block's
; place in the flow of control, whatever the order in which the text names the blocks, so bitcode gives the same code.
; RUN: opt -S -passes=structurizecfg < %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; CHECK: phi i32 [ 10, %test1 ]
; CHECK: phi i32 [ 9, %test0 ]
; CHECK: icmp eq i32 %{{[0-9]+}}, 9
; CHECK: icmp eq i32 %{{[0-9]+}}, 10
; CHECK: icmp eq i32 %{{[0-9]+}}, 11
define void @f(i32 %x, ptr addrspace(1) %out) {
entry:
  br label %test0
test0:
  %n = phi i32 [ %x, %entry ], [ %next, %test7 ]
  %next = add i32 %n, 1
  %is0 = icmp eq i32 %n, 100
  br i1 %is0, label %out0, label %test1
test1:
  %is1 = icmp eq i32 %n, 101
  br i1 %is1, label %out1, label %test2
test2:
  %is2 = icmp eq i32 %n, 102
  br i1 %is2, label %out2, label %test3
test3:
  %is3 = icmp eq i32 %n, 103
  br i1 %is3, label %out3, label %test4
test4:
  %is4 = icmp eq i32 %n, 104
  br i1 %is4, label %out4, label %test5
test5:
  %is5 = icmp eq i32 %n, 105
  br i1 %is5, label %out5, label %test6
test6:
  %is6 = icmp eq i32 %n, 106
  br i1 %is6, label %out6, label %test7
test7:
  %is7 = icmp eq i32 %n, 107
  br i1 %is7, label %out7, label %test0
out0:
  store volatile i32 100, ptr addrspace(1) %out
  ret void
out1:
  store volatile i32 101, ptr addrspace(1) %out
  ret void
out2:
  store volatile i32 102, ptr addrspace(1) %out
  ret void
out3:
  store volatile i32 103, ptr addrspace(1) %out
  ret void
out4:
  store volatile i32 104, ptr addrspace(1) %out
  ret void
out5:
  store volatile i32 105, ptr addrspace(1) %out
  ret void
out6:
  store volatile i32 106, ptr addrspace(1) %out
  ret void
out7:
  store volatile i32 107, ptr addrspace(1) %out
  ret void
}
