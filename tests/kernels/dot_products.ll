; Processors: gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1030w64
; Lane i gives (2i - 1) + 5i + 15 (i % 16) + (i / 16), plus 2i + 1 from the halves. Each product adds to the one before.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %bytes = or i32 %id, u0xff00
  %signed = call i32 @llvm.amdgcn.sdot4(i32 %bytes, i32 u0x0302, i32 0, i1 false)
  %pair = bitcast i32 %id to <2 x i16>
  %shorts = call i32 @llvm.amdgcn.sdot2(<2 x i16> %pair, <2 x i16> <i16 5, i16 9>, i32 %signed, i1 true)
  %nibbles = call i32 @llvm.amdgcn.udot8(i32 %id, i32 u0x1f, i32 %shorts, i1 false)
  %half = uitofp i32 %id to half
  %halves = insertelement <2 x half> splat (half 1.0), half %half, i32 1
  %addend = sitofp i32 %nibbles to float
  %sum = call float @llvm.amdgcn.fdot2(<2 x half> %halves, <2 x half> <half 1.0, half 2.0>, float %addend, i1 false)
  %biased = fadd float %sum, 2.0
  %result = fptoui float %biased to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
