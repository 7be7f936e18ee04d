; The buffer intrinsics that LLVM 19 removed are indexed unless their index is the constant zero.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs %s -o - | FileCheck %s
; CHECK-DAG: buffer_load_dword {{.*}} offen glc{{$}}
; CHECK-DAG: buffer_atomic_add {{.*}} idxen offset:8 slc
; CHECK-DAG: tbuffer_store_format_x {{.*}} format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT] idxen offset:12
target triple = "amdgcn--amdpal"

define amdgpu_vs void @main(<4 x i32> inreg %buffer, i32 %index) {
  %value = call float @llvm.amdgcn.buffer.load.f32(<4 x i32> %buffer, i32 0, i32 %index, i1 true, i1 false)
  %old = call i32 @llvm.amdgcn.buffer.atomic.add.i32(i32 1, <4 x i32> %buffer, i32 %index, i32 8, i1 true)
  call void @llvm.amdgcn.tbuffer.store.f32(float %value, <4 x i32> %buffer, i32 %index, i32 0, i32 0, i32 12, i32 4, i32 7, i1 false, i1 false)
  ret void
}
