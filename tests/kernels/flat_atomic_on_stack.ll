; Processors: gfx701 gfx803 gfx900 gfx90a gfx942 gfx1010 gfx1100 gfx1201 gfx1100w64 gfx1250
; A 64-bit flat atomic whose address is private in the odd lanes and in LDS in the rest. Lane i gives 3i + 6.
target triple = "amdgcn-amd-amdhsa"

@shared = addrspace(3) global [64 x i64] poison

define void @update(ptr %cell, i64 %amount) noinline {
  %old = atomicrmw add ptr %cell, i64 %amount seq_cst
  %sum = add i64 %old, %amount
  %next = add i64 %sum, 6
  %pair = cmpxchg ptr %cell, i64 %sum, i64 %next seq_cst seq_cst
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %own = alloca i64, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %id to i64
  %odd = trunc i32 %id to i1
  %private = addrspacecast ptr addrspace(5) %own to ptr
  %local = getelementptr i64, ptr addrspacecast (ptr addrspace(3) @shared to ptr), i32 %id
  %cell = select i1 %odd, ptr %private, ptr %local
  store i64 %wide, ptr %cell
  %twice = shl i64 %wide, 1
  call void @update(ptr %cell, i64 %twice)
  %result = load i32, ptr %cell
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
