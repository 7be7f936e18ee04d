; Processors: gfx90a gfx942 gfx950
; Packed floats that take one half of their second source twice, which gfx950 needs swapped.
; With x = (l, l + 1) and y = (2, 3), the result is (3 x + 2) 3 - 3, and a lane gives its low half plus 1000 times its high.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = uitofp i32 %id to float
  %next = fadd float %own, 1.0
  %first = insertelement <2 x float> poison, float %own, i32 0
  %x = insertelement <2 x float> %first, float %next, i32 1
  %y = call <2 x float> asm "", "=v,0"(<2 x float> <float 2.0, float 3.0>)
  %low = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 0, i32 0>
  %high = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 1, i32 1>
  %fused = call <2 x float> @llvm.fma.v2f32(<2 x float> %x, <2 x float> %high, <2 x float> %low)
  %product = fmul <2 x float> %fused, %high
  %difference = fsub <2 x float> %product, %high
  %both = fptoui <2 x float> %difference to <2 x i32>
  %weighted = mul <2 x i32> %both, <i32 1, i32 1000>
  %result = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %weighted)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
