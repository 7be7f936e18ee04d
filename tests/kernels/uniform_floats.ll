; Arithmetic on uniform floats, which gfx11.5 and gfx12 do on the scalar unit. Lane i gives 25 + i.
; Processors: gfx900 gfx1100 gfx1151 gfx1201 gfx1100w64 gfx1250
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %three = add i32 %group, 3
  %x = uitofp i32 %three to float
  %product = fmul float %x, 2.5
  %sum = call float @llvm.fma.f32(float %product, float %x, float %x)
  %floor = call float @llvm.floor.f32(float %sum)
  %narrow = fptrunc float %floor to half
  %wide = fpext half %narrow to float
  %is_less = fcmp ult float %x, %product
  %chosen = select i1 %is_less, float %wide, float 0.0
  %whole = fptosi float %chosen to i32
  %result = add i32 %whole, %id
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
