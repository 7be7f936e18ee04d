; A musttail call that leaves the module is a jump, or else an error.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: sed 's/i1 inreg/i1/' %s | not llc -mcpu=gfx900 2>&1 | FileCheck --check-prefix=DIVERGENT %s
; CHECK-NOT: s_swappc
; CHECK: s_setpc_b64 s[42:43]
; CHECK-NOT: s_swappc
declare i32 @elsewhere(i1 inreg)

define i32 @f(i1 inreg %stop) {
  br i1 %stop, label %done, label %go
done:
  ret i32 0
go:
; DIVERGENT: :[[#@LINE+1]]:3: error: a musttail call that may leave the module
  %result = musttail call i32 @elsewhere(i1 inreg %stop)
  ret i32 %result
}
