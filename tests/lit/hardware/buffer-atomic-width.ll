; A buffer atomic has 32 or 64 bits. One of another width is refused, and does not become the load of that width.
; RUN: not llc -mcpu=gfx900 %s -o - 2>&1 | FileCheck %s

; CHECK: error: a buffer access of i16 is not supported
define i16 @add(i16 %value, <4 x i32> inreg %resource, i32 %offset) {
  %old = call i16 @llvm.amdgcn.raw.buffer.atomic.add.i16(i16 %value, <4 x i32> %resource, i32 %offset, i32 0, i32 0)
  ret i16 %old
}
