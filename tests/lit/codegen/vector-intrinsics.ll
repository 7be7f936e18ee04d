; The intrinsics that take a mask or move elements, on the vector 1 2 3 4 with its second element off and a length of 3.
; DEFINE: %{run} = wavesmith run %s --grid 1 i32:1,2,3,4 i32:3 out:i32:24 --verify-each
; RUN: %{run} --mcpu gfx803 -O0 | FileCheck %s --match-full-lines
; RUN: %{run} --mcpu gfx1201 | FileCheck %s --match-full-lines
; CHECK: 1 0 9 0 1 2 9 4 1 3 4 -1 4 3 2 1 1 3 4 0 104 4 1 0
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<4 x i32> %v, i32 %length, ptr addrspace(1) %out) {
  %mask = icmp ne <4 x i32> %v, splat (i32 2)
  %squares = call <4 x i32> @llvm.vp.mul.v4i32(<4 x i32> %v, <4 x i32> %v, <4 x i1> %mask, i32 %length)
  call void @llvm.vp.store.v4i32.p1(<4 x i32> %squares, ptr addrspace(1) %out, <4 x i1> %mask, i32 %length)

  %merged = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %mask, <4 x i32> %squares, <4 x i32> %v, i32 %length)
  %row1 = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 1
  store <4 x i32> %merged, ptr addrspace(1) %row1

  %packed = call <4 x i32> @llvm.experimental.vector.compress.v4i32(<4 x i32> %v, <4 x i1> %mask, <4 x i32> splat (i32 -1))
  %row2 = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 2
  store <4 x i32> %packed, ptr addrspace(1) %row2

  %reversed = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %v)
  %row3 = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 3
  store <4 x i32> %reversed, ptr addrspace(1) %row3

  %row4 = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 4
  call void @llvm.masked.compressstore.v4i32.p1(<4 x i32> %v, ptr addrspace(1) align 4 %row4, <4 x i1> %mask)

  %sum = call i32 @llvm.vp.reduce.add.v4i32(i32 100, <4 x i32> %v, <4 x i1> %mask, i32 %length)
  %last = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> %v, <4 x i1> %mask, i32 -1)
  %is_off = xor <4 x i1> %mask, splat (i1 true)
  %first_off = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %is_off, i1 false)
  %a = insertvalue [3 x i32] poison, i32 %sum, 0
  %b = insertvalue [3 x i32] %a, i32 %last, 1
  %c = insertvalue [3 x i32] %b, i32 %first_off, 2
  %row5 = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 5
  store [3 x i32] %c, ptr addrspace(1) %row5
  ret void
}
