; gfx12's intrinsics for barriers, sleeping, tracing, prefetching and buffer atomics.
; DEFINE: %{run} = wavesmith run %s --mcpu gfx1201
; RUN: %{run} --kernel first --grid 128 --block 128 inout:i32:0 | FileCheck %s --match-full-lines --check-prefix=FIRST
; RUN: %{run} --kernel first --grid 128 --block 128 inout:i32:0 -O0 | FileCheck %s --match-full-lines --check-prefix=FIRST
; RUN: %{run} --kernel buffer --grid 1 inout:i32:10,10,10,10,0 | FileCheck %s --match-full-lines --check-prefix=BUFFER
; RUN: %{run} --kernel maximum --grid 4 inout:f32:1.5 | FileCheck %s --match-full-lines --check-prefix=MAXIMUM
; RUN: llc -mcpu=gfx1201 -verify-machineinstrs < %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; Only the 32 lanes of one wave are first.
; FIRST: 32
; CHECK-LABEL: first:
; CHECK: s_cmp_eq_u32 0, 0
; CHECK: s_barrier_signal_isfirst -1
define amdgpu_kernel void @first(ptr addrspace(1) %count) {
  %is_first = call i1 @llvm.amdgcn.s.barrier.signal.isfirst(i32 -1)
  call void @llvm.amdgcn.s.barrier.wait(i16 -1)
  %one = zext i1 %is_first to i32
  atomicrmw add ptr addrspace(1) %count, i32 %one monotonic
  ret void
}

; BUFFER: 7 10 7 0 14
; CHECK-LABEL: buffer:
; CHECK-COUNT-2: buffer_load_b32
define amdgpu_kernel void @buffer(ptr addrspace(1) %out) {
  %b = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 20, i32 822243328)
  call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cond.sub.u32(i32 3, ptr addrspace(8) %b, i32 0, i32 0, i32 0)
  call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cond.sub.u32(i32 30, ptr addrspace(8) %b, i32 4, i32 0, i32 0)
  call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.sub.clamp.u32(i32 3, ptr addrspace(8) %b, i32 8, i32 0, i32 0)
  call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.sub.clamp.u32(i32 30, ptr addrspace(8) %b, i32 12, i32 0, i32 0)
  %once = call i32 @llvm.amdgcn.raw.ptr.atomic.buffer.load(ptr addrspace(8) %b, i32 0, i32 0, i32 0)
  %twice = call i32 @llvm.amdgcn.raw.ptr.atomic.buffer.load(ptr addrspace(8) %b, i32 0, i32 0, i32 0)
  %sum = add i32 %once, %twice
  call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %sum, ptr addrspace(8) %b, i32 16, i32 0, i32 0)
  ret void
}

; MAXIMUM: 3
define amdgpu_kernel void @maximum(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %value = uitofp i32 %id to float
  call float @llvm.amdgcn.global.atomic.fmax.num(ptr addrspace(1) %out, float %value)
  ret void
}

; CHECK-LABEL: hints:
; CHECK: s_mov_b32 m0, [[N:s[0-9]+]]
; CHECK: s_ttracedata{{$}}
; CHECK: s_ttracedata_imm 0x7
; CHECK: s_sleep_var [[N]]
; CHECK: s_prefetch_data s[{{[0-9:]+}}], 0x0, [[N]], 0
; CHECK: s_buffer_prefetch_data s[{{[0-9:]+}}], 0x80, [[N]], 0
define amdgpu_kernel void @hints(ptr addrspace(1) %data, ptr addrspace(8) %buffer, i32 %n) {
  call void @llvm.amdgcn.s.ttracedata(i32 %n)
  call void @llvm.amdgcn.s.ttracedata.imm(i16 7)
  call void @llvm.amdgcn.s.sleep.var(i32 %n)
  call void @llvm.amdgcn.s.prefetch.data(ptr addrspace(1) %data, i32 %n)
  call void @llvm.amdgcn.s.buffer.prefetch.data(ptr addrspace(8) %buffer, i32 128, i32 %n)
  ret void
}
