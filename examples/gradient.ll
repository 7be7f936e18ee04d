; A pixel shader that exports an interpolated value and its derivative along x, and kills the pixels below 2.
target triple = "amdgcn--amdpal"

define amdgpu_ps void @gradient(i32 inreg %primitives, float %i, float %j) {
  %partial = call float @llvm.amdgcn.interp.p1(float %i, i32 0, i32 0, i32 %primitives)
  %value = call float @llvm.amdgcn.interp.p2(float %partial, float %j, i32 0, i32 0, i32 %primitives)

  ; Every lane of a quad reads the quad's first lane, and its second.
  %bits = bitcast float %value to i32
  %left_bits = call i32 @llvm.amdgcn.mov.dpp(i32 %bits, i32 0, i32 15, i32 15, i1 true)
  %right_bits = call i32 @llvm.amdgcn.mov.dpp(i32 %bits, i32 85, i32 15, i32 15, i1 true)
  %left = bitcast i32 %left_bits to float
  %right = bitcast i32 %right_bits to float
  %difference = fsub float %right, %left
  %slope = call float @llvm.amdgcn.wqm(float %difference)

  %stays = fcmp oge float %value, 2.0
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @llvm.amdgcn.exp(i32 0, i32 3, float %value, float %slope, float poison, float poison, i1 true, i1 true)
  ret void
}
