; Lane i calls entry i mod 3 of a table: i + 100, 2i, or i + 100 through an alias.
target triple = "amdgcn-amd-amdhsa"

@same = internal alias i32 (i32), ptr @plus
@table = addrspace(1) global [3 x ptr] [ptr @plus, ptr @twice, ptr @same]

define internal i32 @plus(i32 %x) {
  %r = add i32 %x, 100
  ret i32 %r
}

define i32 @twice(i32 %x) {
  %r = shl i32 %x, 1
  ret i32 %r
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %which = urem i32 %id, 3
  %entry.address = getelementptr ptr, ptr addrspace(1) @table, i32 %which
  %callee = load ptr, ptr addrspace(1) %entry.address
  %result = call i32 %callee(i32 %id)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
