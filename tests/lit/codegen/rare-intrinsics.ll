; Intrinsics that front ends seldom write, run on four lanes.
; DEFINE: %{run} = wavesmith run %s --grid 4
; RUN: %{run} --kernel rounding out:f16:4 f32:-1.0001 | FileCheck %s --match-full-lines --check-prefix=NEGATIVE
; RUN: %{run} --kernel rounding out:f16:4 f32:1e9 | FileCheck %s --match-full-lines --check-prefix=HUGE
; RUN: %{run} --kernel integers out:i64:8 i32:-3 | FileCheck %s --match-full-lines --check-prefix=INTEGERS
; RUN: %{run} --kernel integers out:i64:8 i32:-3 -O0 | FileCheck %s --match-full-lines --check-prefix=INTEGERS
; RUN: %{run} --kernel fat inout:i32:10,20,30,40 | FileCheck %s --match-full-lines --check-prefix=FAT
; NEGATIVE: -1 -1 -1.00{{[0-9]+}} -1
; HUGE: inf inf 655{{0[04]}} 655{{0[04]}}
; INTEGERS: -18 -25165821 2147483647 -5 240 6 3 -2
; FAT: 40 30 20 10
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @rounding(ptr addrspace(1) %out, float %value) {
  %nearest = call half @llvm.fptrunc.round(float %value, metadata !"round.tonearest")
  %up = call half @llvm.fptrunc.round(float %value, metadata !"round.upward")
  %down = call half @llvm.fptrunc.round(float %value, metadata !"round.downward")
  %inward = call half @llvm.fptrunc.round(float %value, metadata !"round.towardzero")
  %upto0 = insertvalue [4 x half] poison, half %nearest, 0
  %upto1 = insertvalue [4 x half] %upto0, half %up, 1
  %upto2 = insertvalue [4 x half] %upto1, half %down, 2
  %upto3 = insertvalue [4 x half] %upto2, half %inward, 3
  store [4 x half] %upto3, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @integers(ptr addrspace(1) %out, i32 %value) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = sub i32 %value, %id
  %wide = sext i32 %own to i64
  %sum = call i64 @llvm.amdgcn.wave.reduce.add(i64 %wide, i32 0)
  %product = call i64 @llvm.amdgcn.mul.i24(i32 %value, i32 8388607)
  %saturated = call i32 @llvm.smul.fix.sat(i32 %value, i32 -2147483648, i32 1)
  %shuffled = call i32 @llvm.amdgcn.wave.shuffle(i32 %own, i32 2)
  %quad = call i32 @llvm.amdgcn.s.wqm(i32 32)
  %real = uitofp i32 %id to float
  %total = call float @llvm.amdgcn.wave.reduce.fadd(float %real, i32 0)
  %whole = fptosi float %total to i32
  %upto0 = insertelement <6 x i32> poison, i32 %saturated, i32 0
  %upto1 = insertelement <6 x i32> %upto0, i32 %shuffled, i32 1
  %upto2 = insertelement <6 x i32> %upto1, i32 %quad, i32 2
  %upto3 = insertelement <6 x i32> %upto2, i32 %whole, i32 3
  %pair = call <2 x i32> @llvm.vector.extract(<4 x i32> <i32 0, i32 1, i32 -2, i32 3>, i64 2)
  %reversed = call <2 x i32> @llvm.vector.reverse(<2 x i32> %pair)
  %narrow = call <6 x i32> @llvm.vector.insert(<6 x i32> %upto3, <2 x i32> %reversed, i64 4)
  %rest = sext <6 x i32> %narrow to <6 x i64>
  %second = getelementptr i64, ptr addrspace(1) %out, i32 1
  %third = getelementptr i64, ptr addrspace(1) %out, i32 2
  store i64 %sum, ptr addrspace(1) %out
  store i64 %product, ptr addrspace(1) %second
  store <6 x i64> %rest, ptr addrspace(1) %third, align 8
  ret void
}

define amdgpu_kernel void @fat(ptr addrspace(1) %data) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %start = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %data, i16 0, i64 16, i32 159744)
  %mirror = xor i32 %id, 3
  %first = insertelement <2 x i32> poison, i32 %id, i32 0
  %indices = insertelement <2 x i32> %first, i32 %mirror, i32 1
  %both = getelementptr i32, ptr addrspace(7) %start, <2 x i32> %indices
  %from = extractelement <2 x ptr addrspace(7)> %both, i32 0
  %to = extractelement <2 x ptr addrspace(7)> %both, i32 1
  %within = getelementptr i8, ptr addrspace(7) %from, i32 3
  %aligned = call ptr addrspace(7) @llvm.ptrmask(ptr addrspace(7) %within, i32 -4)
  %value = load i32, ptr addrspace(7) %aligned
  store i32 %value, ptr addrspace(7) %to
  ret void
}
