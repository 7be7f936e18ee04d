; Lane i gives 5000 + i, after a chain of calls too deep for any stack.
target triple = "amdgcn-amd-amdhsa"

define internal i32 @count(i32 inreg %n, i32 %total) noinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %stop, label %go
go:
  %m = sub i32 %n, 1
  %more = add i32 %total, 1
  %r = musttail call i32 @count(i32 inreg %m, i32 %more)
  ret i32 %r
stop:
  ret i32 %total
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %result = call i32 @count(i32 inreg 5000, i32 %id)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
