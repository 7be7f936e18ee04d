; The callee changes its own copy of {i, 7} and returns the sum through sret; lane i gives (i + 8) * 1000 + i.
target triple = "amdgcn-amd-amdhsa"

define void @change(ptr addrspace(5) sret(i32) %to, ptr addrspace(5) byval([2 x i32]) align 16 %pair) noinline {
  %old = load i32, ptr addrspace(5) %pair
  %new = add i32 %old, 1
  store volatile i32 %new, ptr addrspace(5) %pair
  %second.address = getelementptr i32, ptr addrspace(5) %pair, i32 1
  %second = load i32, ptr addrspace(5) %second.address
  %again = load volatile i32, ptr addrspace(5) %pair
  %sum = add i32 %again, %second
  store i32 %sum, ptr addrspace(5) %to
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %pair = alloca [2 x i32], align 16, addrspace(5)
  %answer = alloca i32, addrspace(5)
  %both = insertvalue [2 x i32] [i32 0, i32 7], i32 %id, 0
  store [2 x i32] %both, ptr addrspace(5) %pair
  call void @change(ptr addrspace(5) sret(i32) %answer, ptr addrspace(5) byval([2 x i32]) align 16 %pair)
  %sum = load i32, ptr addrspace(5) %answer
  %kept = load i32, ptr addrspace(5) %pair
  %scaled = mul i32 %sum, 1000
  %result = add i32 %scaled, %kept
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
