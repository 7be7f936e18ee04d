; Processors: gfx908 gfx90a gfx942
; Odd lanes run a chain of wide products in whole-wave mode, in a callee, and the even lanes keep their values.
; A is 1 in the odd lanes and 2 in the others, and B is 1. Element 0 is in row 0 or 4, whose A comes from an even lane.
target triple = "amdgcn-amd-amdhsa"

define internal float @chain() noinline {
  %a = call float @llvm.amdgcn.set.inactive.f32(float 1.0, float 2.0)
  %first = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float 1.0, <32 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %second = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float 1.0, <32 x float> %first, i32 0, i32 0, i32 0)
  %third = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float 1.0, <32 x float> %second, i32 0, i32 0, i32 0)
  %fourth = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float 1.0, <32 x float> %third, i32 0, i32 0, i32 0)
  %fifth = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float 1.0, <32 x float> %fourth, i32 0, i32 0, i32 0)
  %element = extractelement <32 x float> %fifth, i32 0
  %result = call float @llvm.amdgcn.strict.wwm.f32(float %element)
  ret float %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = uitofp i32 %id to float
  %is_odd = trunc i32 %id to i1
  br i1 %is_odd, label %odd, label %join

odd:
  %called = call float @chain()
  br label %join

join:
  %chosen = phi float [ %called, %odd ], [ %own, %entry ]
  %result = fptoui float %chosen to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
