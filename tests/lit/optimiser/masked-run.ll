; Masked accesses touch only their lanes: the others here lie outside the buffers.
; RUN: wavesmith run %s -O0 --grid 2 in:i32:10,20,30 out:i32:7 | FileCheck %s
; RUN: wavesmith run %s -O2 --grid 2 in:i32:10,20,30 out:i32:7 | FileCheck %s
; CHECK: {{^}}10 20 -1 30 0 20 30{{$}}

define amdgpu_kernel void @masked(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %first = insertelement <4 x i32> poison, i32 %id, i32 0
  %ids = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  ; Work-item 0 has two lanes, and work-item 1 has one.
  %mask = icmp slt <4 x i32> %ids, <i32 2, i32 1, i32 0, i32 0>
  %from = getelementptr [2 x i32], ptr addrspace(1) %in, i32 %id
  %loaded = call <4 x i32> @llvm.masked.load.v4i32.p1(ptr addrspace(1) align 4 %from, <4 x i1> %mask, <4 x i32> splat (i32 -1))
  %to = getelementptr [3 x i32], ptr addrspace(1) %out, i32 %id
  %wider = icmp slt <4 x i32> %ids, <i32 2, i32 1, i32 1, i32 0>
  call void @llvm.masked.store.v4i32.p1(<4 x i32> %loaded, ptr addrspace(1) align 4 %to, <4 x i1> %wider)

  %only = icmp slt <4 x i32> %ids, <i32 1, i32 0, i32 1, i32 0>
  %sources = getelementptr i32, ptr addrspace(1) %in, <4 x i32> <i32 2, i32 99, i32 1, i32 99>
  %gathered = call <4 x i32> @llvm.masked.gather.v4i32.v4p1(<4 x ptr addrspace(1)> align 4 %sources, <4 x i1> %only, <4 x i32> poison)
  %targets = getelementptr i32, ptr addrspace(1) %out, <4 x i32> <i32 6, i32 99, i32 5, i32 99>
  call void @llvm.masked.scatter.v4i32.v4p1(<4 x i32> %gathered, <4 x ptr addrspace(1)> align 4 %targets, <4 x i1> %only)
  ret void
}
