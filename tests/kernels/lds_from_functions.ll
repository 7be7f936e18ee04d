; Processors: gfx701 gfx803 gfx900 gfx90a gfx942 gfx1030 gfx1201 gfx1100w64 gfx1250
; Through static LDS in a callee and dynamic LDS in the kernel, lane i gives (63 - i) * 1001.
target triple = "amdgcn-amd-amdhsa"

@fixed = internal addrspace(3) global [64 x i32] poison
@dynamic = external addrspace(3) global [0 x i32], align 16

define internal i32 @mirror(i32 %id) noinline convergent {
  %own = getelementptr i32, ptr addrspace(3) @fixed, i32 %id
  store i32 %id, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %opposite = sub i32 63, %id
  %other = getelementptr i32, ptr addrspace(3) @fixed, i32 %opposite
  %flat = addrspacecast ptr addrspace(3) %other to ptr
  %value = load i32, ptr %flat
  ret i32 %value
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @dynamic, i32 %id
  %scaled = mul i32 %id, 1000
  store i32 %scaled, ptr addrspace(3) %own
  %opposite = call i32 @mirror(i32 %id)
  %other = getelementptr i32, ptr addrspace(3) @dynamic, i32 %opposite
  %value = load i32, ptr addrspace(3) %other
  %result = add i32 %value, %opposite
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
