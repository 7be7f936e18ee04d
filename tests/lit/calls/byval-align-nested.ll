; The copy is aligned when its caller is a function too, whose own stack pointer is not, and after a dynamic alloca.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --grid 2 out:i32:2 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --grid 2 out:i32:2 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --grid 2 out:i32:2 i32:5 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --grid 2 out:i32:2 i32:5 | FileCheck --match-full-lines %s
; CHECK: 14 14
define i32 @check(i32 %skew, ptr addrspace(5) byval([4 x i32]) align 256 %copy) noinline {
  %address = ptrtoint ptr addrspace(5) %copy to i32
  %opaque = call i32 asm "v_mov_b32 $0, $1", "=v,v"(i32 %address)
  %low = and i32 %opaque, 255
  %value = load i32, ptr addrspace(5) %copy
  %sum = add i32 %low, %value
  ret i32 %sum
}

define i32 @middle(i32 %count) noinline {
entry:
  %source = alloca [4 x i32], align 256, addrspace(5)
  store [4 x i32] [i32 7, i32 0, i32 0, i32 0], ptr addrspace(5) %source
  %first = call i32 @check(i32 0, ptr addrspace(5) byval([4 x i32]) align 256 %source)
  %more = alloca i32, i32 %count, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %more
  %second = call i32 @check(i32 0, ptr addrspace(5) byval([4 x i32]) align 256 %source)
  %sum = add i32 %first, %second
  ret i32 %sum
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %count) {
  %skew = alloca i32, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %skew
  %result = call i32 @middle(i32 %count)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %own
  ret void
}
