; A threaded interpreter: each lane has its own next handler, and an argument on the stack. The stack does not grow.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --stack 256 --grid 4 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx900 --stack 256 --grid 4 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx942 --stack 256 --grid 4 out:u32:4 | FileCheck --match-full-lines %s
; RUN: wavesmith run %s --mcpu gfx1100 --stack 256 --grid 4 out:u32:4 | FileCheck --match-full-lines %s
; CHECK: 21000 21005 21008 21013
@table = internal addrspace(4) constant [3 x ptr] [ptr @even, ptr @odd, ptr @stop]

define internal i32 @even(i32 %left, ptr addrspace(5) byval([2 x i32]) %state) {
  %sum = load i32, ptr addrspace(5) %state
  %new = add i32 %sum, 3
  store i32 %new, ptr addrspace(5) %state
  %next = sub i32 %left, 1
  %parity = and i32 %next, 1
  %over = icmp eq i32 %next, 0
  %index = select i1 %over, i32 2, i32 %parity
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %index
  %handler = load ptr, ptr addrspace(4) %entry
  %result = musttail call i32 %handler(i32 %next, ptr addrspace(5) byval([2 x i32]) %state)
  ret i32 %result
}

define internal i32 @odd(i32 %left, ptr addrspace(5) byval([2 x i32]) %state) {
  %sum = load i32, ptr addrspace(5) %state
  %new = add i32 %sum, 5
  store i32 %new, ptr addrspace(5) %state
  %next = sub i32 %left, 1
  %parity = and i32 %next, 1
  %over = icmp eq i32 %next, 0
  %index = select i1 %over, i32 2, i32 %parity
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %index
  %handler = load ptr, ptr addrspace(4) %entry
  %result = musttail call i32 %handler(i32 %next, ptr addrspace(5) byval([2 x i32]) %state)
  ret i32 %result
}

define internal i32 @stop(i32 %left, ptr addrspace(5) byval([2 x i32]) %state) {
  %sum = load i32, ptr addrspace(5) %state
  %second = getelementptr i32, ptr addrspace(5) %state, i32 1
  %base = load i32, ptr addrspace(5) %second
  %result = add i32 %sum, %base
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %state = alloca [2 x i32], addrspace(5)
  store [2 x i32] [i32 0, i32 1000], ptr addrspace(5) %state
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %count = add i32 %id, 5000
  %parity = and i32 %count, 1
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %parity
  %handler = load ptr, ptr addrspace(4) %entry
  %result = call i32 %handler(i32 %count, ptr addrspace(5) byval([2 x i32]) %state)
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %own
  ret void
}
