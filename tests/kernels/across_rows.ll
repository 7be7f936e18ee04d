; RDNA's ways across lanes: the other row of 16, the next lane of eight, and lane 3 of the row.
; Processors: gfx1010 gfx1030 gfx1100 gfx1100w64 gfx1201 gfx1250
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %other = call i32 @llvm.amdgcn.permlanex16.i32(i32 0, i32 %id, i32 u0x76543210, i32 u0xfedcba98, i1 false, i1 false)
  %next = call i32 @llvm.amdgcn.mov.dpp8.i32(i32 %id, i32 u0x1f58d1)
  %third = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %id, i32 u0x153, i32 15, i32 15, i1 true)
  %high = mul i32 %other, 10000
  %middle = mul i32 %next, 100
  %both = add i32 %high, %middle
  %result = add i32 %both, %third
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
