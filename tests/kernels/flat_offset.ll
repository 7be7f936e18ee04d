; Processors: gfx701 gfx803 gfx900 gfx90a gfx942 gfx1010 gfx1030 gfx1201 gfx1100w64 gfx1250
; A flat pointer leaves scratch and comes back by a constant; lane i gives i.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %cell to ptr
  %zero = call i32 @llvm.amdgcn.workgroup.id.x()
  %back = sub i32 %zero, 2000
  %outside = getelementptr i8, ptr %flat, i32 %back
  %inside = getelementptr i8, ptr %outside, i32 2000
  store volatile i32 %id, ptr %inside
  %result = load volatile i32, ptr addrspace(5) %cell
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
