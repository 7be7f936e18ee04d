; Processors: gfx1201
; WMMA in a function that is called with every other lane. Its product is junk, but the other lanes keep their values.
target triple = "amdgcn-amd-amdhsa"

define internal i32 @multiply(<8 x half> %factor) noinline {
  %product = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<8 x half> %factor, <8 x half> %factor, <8 x float> zeroinitializer)
  call void asm sideeffect "", "v"(<8 x float> %product)
  ret i32 100
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %values = call <8 x i32> asm "v_mov_b32 v7, $1", "={v[0:7]},v"(i32 %id)
  %is_odd = trunc i32 %id to i1
  br i1 %is_odd, label %odd, label %join

odd:
  %called = call i32 @multiply(<8 x half> zeroinitializer)
  %others = insertelement <8 x i32> zeroinitializer, i32 %called, i32 7
  br label %join

join:
  %chosen = phi <8 x i32> [ %others, %odd ], [ %values, %entry ]
  call void asm sideeffect "", "{v[0:7]}"(<8 x i32> %chosen)
  %result = extractelement <8 x i32> %chosen, i32 7
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
