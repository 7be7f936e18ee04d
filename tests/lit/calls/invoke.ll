; An `invoke` is a call, and a `callbr` goes on at its first label. Their other edges are never taken.
; DEFINE: %{run} = wavesmith run %s --grid 1 i32:5 out:i32:1 --verify-each
; RUN: %{run} --mcpu gfx900 -O0 | FileCheck %s --match-full-lines
; RUN: %{run} --mcpu gfx1100 | FileCheck %s --match-full-lines
; CHECK: 42
; RUN: not llc -mcpu=gfx900 %S/Inputs/asm-goto.ll -o - 2>&1 | FileCheck %s --check-prefix=JUMP
; JUMP: asm-goto.ll:2:3: error: a jump from inline assembly to a block is not supported
target triple = "amdgcn-amd-amdhsa"

declare i32 @personality(...)

define i32 @twice(i32 %x) noinline {
  %result = shl i32 %x, 1
  ret i32 %result
}

define amdgpu_kernel void @k(i32 %x, ptr addrspace(1) %out) personality ptr @personality {
entry:
  %ten = invoke i32 @twice(i32 %x) to label %returned unwind label %pad
returned:
  %shifted = callbr i32 asm "v_lshlrev_b32 $0, 2, $1", "=v,v,!i"(i32 %ten) to label %next [label %done]
next:
  %sum = add i32 %shifted, 2
  br label %done
pad:
  %exception = landingpad { ptr, i32 } cleanup catch ptr null
  br label %done
done:
  %result = phi i32 [ %sum, %next ], [ -1, %pad ], [ -2, %returned ]
  store i32 %result, ptr addrspace(1) %out
  ret void
}
