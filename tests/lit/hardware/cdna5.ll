; The addresses, waits and intrinsics of gfx1250.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -verify-machineinstrs < %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; The hardware takes an offset beside a scalar base as signed, so one that may have its top bit set is added.
; CHECK-LABEL: any_offset:
; CHECK:       s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
; CHECK:       global_store_b8 v[{{[0-9:]+}}], v{{[0-9]+}}, off
define amdgpu_kernel void @any_offset(ptr addrspace(1) %out, i32 %start) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = xor i32 %id, %start
  %offset = zext i32 %sum to i64
  %place = getelementptr i8, ptr addrspace(1) %out, i64 %offset
  store i8 0, ptr addrspace(1) %place
  ret void
}

; CHECK-LABEL: flat_pointer:
; CHECK-DAG:   src_flat_scratch_base_lo
; CHECK-DAG:   src_flat_scratch_base_hi
; CHECK-DAG:   v_mbcnt_lo_u32_b32
; CHECK:       s_set_pc_i64
define ptr @flat_pointer(ptr addrspace(5) inreg %private) {
  %flat = addrspacecast ptr addrspace(5) %private to ptr
  ret ptr %flat
}

; A base of 0x1000_0000_0000, a size of 0x1fff_ffff_ffff, a stride of 4 and the flags 5.
; CHECK-LABEL: resource:
; CHECK-DAG:   0xfe001000
; CHECK-DAG:   0x50004000
; CHECK:       s_set_pc_i64
define ptr addrspace(8) @resource() {
  %base = inttoptr i64 17592186044416 to ptr
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %base, i16 4, i64 35184372088831, i32 5)
  ret ptr addrspace(8) %resource
}

; CHECK-LABEL: product:
; CHECK:       v_wmma_f32_16x16x32_f16 {{.*}} matrix_b_reuse neg_lo:[0,0,1] neg_hi:[0,0,1]
; CHECK-COUNT-4: v_nop
; CHECK-NEXT:  v_
define float @product(<16 x half> %a, <16 x half> %b, <8 x float> %c) {
  %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 0, <16 x half> %a, i1 0, <16 x half> %b, i16 3, <8 x float> %c, i1 0, i1 1)
  %last = extractelement <8 x float> %d, i32 7
  %twice = fadd float %last, %last
  ret float %twice
}

; CHECK-LABEL: scaled:
; CHECK:       v_wmma_scale_f32_16x16x128_f8f6f4 {{.*}} matrix_a_fmt:MATRIX_FMT_FP6 matrix_b_fmt:MATRIX_FMT_FP4 matrix_a_scale:MATRIX_SCALE_ROW1 matrix_b_scale_fmt:MATRIX_SCALE_FMT_E4M3 matrix_a_reuse{{$}}
define <8 x float> @scaled(<12 x i32> %a, <8 x i32> %b, <8 x float> %c, i32 %a_scales, i32 %b_scales) {
  %d = call <8 x float> @llvm.amdgcn.wmma.scale.f32.16x16x128.f8f6f4.v8f32.v12i32.v8i32(i32 2, <12 x i32> %a, i32 4, <8 x i32> %b, i16 0, <8 x float> %c, i32 1, i32 0, i32 %a_scales, i32 0, i32 2, i32 %b_scales, i1 1, i1 0)
  ret <8 x float> %d
}

; CHECK-LABEL: sparse:
; CHECK:       v_swmmac_i32_16x16x128_iu8 {{.*}} neg_lo:[0,1,0] clamp
define <8 x i32> @sparse(<8 x i32> %a, <8 x i32> %c, i64 %indices) {
  %b = shufflevector <8 x i32> %a, <8 x i32> poison, <16 x i32> zeroinitializer
  %d = call <8 x i32> @llvm.amdgcn.swmmac.i32.16x16x128.iu8.v8i32.v8i32.v16i32.i64(i1 0, <8 x i32> %a, i1 1, <16 x i32> %b, <8 x i32> %c, i64 %indices, i1 0, i1 0, i1 1)
  ret <8 x i32> %d
}

; No access of LDS crosses an asynchronous copy or its wait.
; CHECK-LABEL: copies:
; CHECK:       ds_load_b32
; CHECK:       s_wait_storecnt_dscnt 0x0
; CHECK:       global_load_async_to_lds_b32 {{.*}} offset:16
; CHECK:       tensor_load_to_lds s[{{[0-9:]+}}], s[{{[0-9:]+}}]{{$}}
; CHECK:       s_wait_asynccnt 0x0
; CHECK-NEXT:  s_wait_xcnt 0x0
; CHECK:       ds_load_b32
define i32 @copies(ptr addrspace(1) %global, ptr addrspace(3) %lds, <4 x i32> inreg %first, <8 x i32> inreg %second) {
  %before = load i32, ptr addrspace(3) %lds
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.global.load.async.to.lds.b32(ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 16, i32 0)
  call void @llvm.amdgcn.tensor.load.to.lds.d2(<4 x i32> %first, <8 x i32> %second, i32 0)
  call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
  %after = load i32, ptr addrspace(3) %lds
  %sum = add i32 %before, %after
  ret i32 %sum
}

; CHECK-LABEL: marked_copy:
; CHECK:       global_load_async_to_lds_b32
; CHECK:       s_wait_asynccnt 0x0
; CHECK:       s_wait_tensorcnt 0x0
; CHECK:       ds_load_b32
define i32 @marked_copy(ptr addrspace(1) %global, ptr addrspace(3) %lds) {
  call void @llvm.amdgcn.global.load.async.to.lds.b32(ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  %copied = load i32, ptr addrspace(3) %lds
  ret i32 %copied
}

; A kernel that reads only its cluster's id still asks for the ids along y and z.
; CHECK-LABEL: cluster:
; CHECK-DAG:   ttmp7
; CHECK-DAG:   s_barrier_signal -3
; CHECK:       s_barrier_wait {{-3|0xfffd}}
; CHECK:       .amdhsa_system_sgpr_workgroup_id_z 1
define amdgpu_kernel void @cluster(ptr addrspace(1) %out) {
  %z = call i32 @llvm.amdgcn.cluster.id.z()
  store i32 %z, ptr addrspace(1) %out
  call void @llvm.amdgcn.s.barrier.signal(i32 -3)
  call void @llvm.amdgcn.s.barrier.wait(i16 -3)
  ret void
}

; CHECK-LABEL: signalling_loads:
; CHECK:       global_prefetch_b8 v[0:1], off th:TH_LOAD_NT scope:SCOPE_SE
; CHECK:       s_mov_b32 m0,
; CHECK:       cluster_load_b32 v{{[0-9]+}}, v[0:1], off th:TH_LOAD_NT scope:SCOPE_SE
; CHECK:       s_wait_xcnt 0x0
; CHECK:       s_mov{{k_i32|_b32}} m0,
; CHECK:       cluster_load_async_to_lds_b32 v2, v[0:1], off offset:4 th:TH_LOAD_NT scope:SCOPE_SE
; CHECK:       flat_load_monitor_b64 v[{{[0-9:]+}}], v[4:5]{{$}}
define i32 @signalling_loads(ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 %mask, ptr %flat) {
  call void @llvm.amdgcn.global.prefetch(ptr addrspace(1) %global, i32 9)
  %shared = call i32 @llvm.amdgcn.cluster.load.b32.i32(ptr addrspace(1) %global, i32 9, i32 %mask)
  call void @llvm.amdgcn.cluster.load.async.to.lds.b32(ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 4, i32 9, i32 3)
  %unused = call <2 x i32> @llvm.amdgcn.flat.load.monitor.b64.v2i32(ptr %flat, i32 0)
  ret i32 %shared
}

; CHECK-LABEL: bytes:
; CHECK:       v_cvt_f16_fp8_e64 {{.*}} byte_sel:1
; CHECK:       v_cvt_sr_bf8_f16 v2, v{{[0-9]+}}, v1 byte_sel:2
; CHECK:       v_perm_pk16_b6_u4 v[{{[0-9:]+}}], v2, v[{{[0-9:]+}}], v[{{[0-9:]+}}]
define <3 x i32> @bytes(i32 %packed, i32 %seed, i32 %old, i64 %table, <2 x i32> %indices) {
  %half = call half @llvm.amdgcn.cvt.f16.fp8(i32 %packed, i32 1)
  %new = call i32 @llvm.amdgcn.cvt.sr.bf8.f16(half %half, i32 %seed, i32 %old, i32 2)
  %chosen = call <3 x i32> @llvm.amdgcn.perm.pk16.b6.u4(i32 %new, i64 %table, <2 x i32> %indices)
  ret <3 x i32> %chosen
}
