; RUN: opt -S < %s | FileCheck %s --check-prefixes=CHECK,KEPT
; RUN: opt -S -mem2reg -instcombine < %s | FileCheck %s --check-prefixes=CHECK,FOLDED
; RUN: opt -S --passes 'function(sroa<modify-cfg>,instcombine),globaldce' -mcpu gfx900 %s | FileCheck %s --check-prefix=FOLDED
; RUN: opt -S '-passes=default<O1>' %s -o - | FileCheck %s --check-prefix=FOLDED
; RUN: not opt -S -passes=srao %s 2>&1 | FileCheck %s --check-prefix=MISSPELT
; MISSPELT: unknown pass 'srao'; did you mean 'sroa'?

; KEPT: alloca
; FOLDED: ret i32 3
define i32 @three() {
  %slot = alloca i32, addrspace(5)
  store i32 1, ptr addrspace(5) %slot
  %one = load i32, ptr addrspace(5) %slot
  %sum = add i32 %one, 2
  ret i32 %sum
}

; CHECK: declare i32 @llvm.ctlz.i32(i32, i1 immarg) [[PURE:#[0-9]+]]
; CHECK: declare void @llvm.nvvm.barrier0() [[BARRIER:#[0-9]+]]
; CHECK-DAG: attributes [[PURE]] = { nounwind memory(none) }
; CHECK-DAG: attributes [[BARRIER]] = { convergent noduplicate nounwind }
declare i32 @llvm.ctlz.i32(i32, i1)
declare void @llvm.nvvm.barrier0()
