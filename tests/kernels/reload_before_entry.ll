; A spilled result that is also read by its instruction is loaded first, and that load must not start before the
; work-item's id has been taken from v0. Reduced from a random kernel.
; Processors: gfx803 gfx900 gfx942 gfx1100
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,64" "amdgpu-num-vgpr"="4" {
  %padding = alloca [4200 x i8], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %id, i32 228, i32 15, i32 15, i1 false)
  %kept = add i32 %moved, %id
  store volatile i32 %kept, ptr addrspace(5) %padding
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %load0 = load volatile <4 x i32>, ptr addrspace(1) %out
  %load1 = load volatile <4 x i32>, ptr addrspace(1) %out
  %load2 = load volatile <4 x i32>, ptr addrspace(1) %out
  %load3 = load volatile <4 x i32>, ptr addrspace(1) %out
  store volatile <4 x i32> %load0, ptr addrspace(1) %out
  store volatile <4 x i32> %load1, ptr addrspace(1) %out
  store volatile <4 x i32> %load2, ptr addrspace(1) %out
  store volatile <4 x i32> %load3, ptr addrspace(1) %out
  store volatile i32 %kept, ptr addrspace(1) %place
  ret void
}
