; Processors: gfx908 gfx90a gfx942 gfx950
; A matrix instruction writes every lane, so it must spare the registers of lanes that have left a loop or skip a region.
; Each four lanes form a product of their own, which adds 1. Lane l goes round l / 4 + 1 times.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %last = lshr i32 %id, 2
  br label %loop

loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <4 x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %more = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 1.0, <4 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %round, 1
  %again = icmp ult i32 %round, %last
  br i1 %again, label %loop, label %after

after:
  %bit = and i32 %id, 4
  %is_odd = icmp ne i32 %bit, 0
  br i1 %is_odd, label %odd, label %even

odd:
  %one = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 10.0, float 10.0, <4 x float> %more, i32 0, i32 0, i32 0)
  br label %join

even:
  %other = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 10.0, float 20.0, <4 x float> %more, i32 0, i32 0, i32 0)
  br label %join

join:
  %chosen = phi <4 x float> [ %one, %odd ], [ %other, %even ]
  %element = extractelement <4 x float> %chosen, i32 1
  %result = fptoui float %element to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
