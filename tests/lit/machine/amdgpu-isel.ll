; RUN: llc -mcpu=gfx900 -stop-after=amdgpu-isel -verify-machineinstrs %s -o - | FileCheck %s
; RUN: llc -mcpu=gfx1201 -stop-after=amdgpu-isel -verify-machineinstrs %s -o - | FileCheck %s --check-prefix=GFX12

declare i32 @llvm.amdgcn.workitem.id.x()

; A uniform integer stays in SGPRs until it meets a divergent one. A uniform float needs the vector unit, and what is
; computed from it stays in VGPRs, unless the scalar unit has float arithmetic.
; CHECK-LABEL: function @banks
; CHECK:      [[UNIFORM:%s[0-9]+]] = s_mul_i32 [[N:%s[0-9]+]], 3
; CHECK-NEXT: = v_xor_b32 [[UNIFORM]], %v
; CHECK-NEXT: [[FLOAT:%v[0-9]+]] = v_add_f32 %s{{[0-9]+}}, 1.0
; CHECK-NEXT: = v_and_b32 [[N]], [[FLOAT]]
; GFX12-LABEL: function @banks
; GFX12:      [[FLOAT:%s[0-9]+]] = s_add_f32 %s{{[0-9]+}}, 1.0
; GFX12-NEXT: = s_and_b32 [[FLOAT]], %s
define amdgpu_kernel void @banks(ptr addrspace(1) %out, i32 %n, float %x) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %uniform = mul i32 %n, 3
  %divergent = xor i32 %uniform, %id
  %float = fadd float %x, 1.0
  %bits = bitcast float %float to i32
  %back = and i32 %bits, %n
  store volatile i32 %divergent, ptr addrspace(1) %out
  store volatile i32 %back, ptr addrspace(1) %out
  ret void
}

; A uniform branch tests SCC and leaves `exec` alone, and its phi is scalar.
; CHECK-LABEL: function @uniform_branch
; CHECK-NOT:  exec
; CHECK:      s_cbranch_scc1 bb.1
; CHECK:      [[SQUARE:%s[0-9]+]] = s_mul_i32
; CHECK:      bb.2:
; CHECK-NEXT: %s{{[0-9]+}} = PHI bb.0 5, bb.1 [[SQUARE]]
; CHECK-NOT:  exec
define void @uniform_branch(ptr addrspace(1) %out, i32 inreg %n, i32 %v) {
entry:
  %c = icmp eq i32 %n, 7
  br i1 %c, label %then, label %join
then:
  %s1 = mul i32 %n, %n
  store volatile i32 %v, ptr addrspace(1) %out
  br label %join
join:
  %s = phi i32 [ 5, %entry ], [ %s1, %then ]
  store volatile i32 %s, ptr addrspace(1) %out
  ret void
}

; The wave runs both sides. A phi of constants at a divergent join is a VGPR phi, which has the lane's edges.
; CHECK-LABEL: function @divergent_if_else
; CHECK:      [[CONDITION:%s[0-9]+x2]] = v_cmp_eq_u32 7,
; CHECK-NEXT: [[ALL:%s[0-9]+x2]] = s_and_saveexec_b64 [[CONDITION]] purpose:NarrowExec
; CHECK-NEXT: [[SKIPPING:%s[0-9]+x2]] = s_xor_b64 exec, [[ALL]]
; CHECK-NEXT: s_cbranch_execz bb.2
; CHECK:      bb.2:
; CHECK-NEXT: [[THEN:%s[0-9]+x2]] = s_or_saveexec_b64 [[SKIPPING]] purpose:RestoreExec
; CHECK-NEXT: exec = s_xor_b64 exec, [[THEN]] purpose:NarrowExec
; CHECK-NEXT: s_cbranch_execz bb.4
; CHECK:      bb.4:
; CHECK-NEXT: %v{{[0-9]+}} = PHI bb.2 10, bb.3 20
; CHECK-NEXT: exec = s_or_b64 exec, [[THEN]] purpose:RestoreExec
define i32 @divergent_if_else(ptr addrspace(1) %out, i32 %v) {
entry:
  %c = icmp eq i32 %v, 7
  br i1 %c, label %then, label %else
then:
  store volatile i32 1, ptr addrspace(1) %out
  br label %join
else:
  store volatile i32 2, ptr addrspace(1) %out
  br label %join
join:
  %r = phi i32 [ 10, %then ], [ 20, %else ]
  ret i32 %r
}

; A phi of `i1` is an SGPR phi on the wave's edges, so the bits of the lanes that skipped the side are merged in. In
; wave32 a mask is one SGPR.
; CHECK-LABEL: function @mask_phi
; CHECK:      [[BEFORE:%s[0-9]+x2]] = v_cmp_lt_u32 9,
; CHECK:      [[INSIDE:%s[0-9]+x2]] = v_cmp_gt_u32 3,
; CHECK-NEXT: [[KEPT:%s[0-9]+x2]] = s_andn2_b64 [[BEFORE]], exec
; CHECK-NEXT: [[MERGED:%s[0-9]+x2]] = s_or_b64 [[KEPT]], [[INSIDE]]
; CHECK:      [[MASK:%s[0-9]+x2]] = PHI bb.0 [[BEFORE]], bb.1 [[MERGED]]
; CHECK-NEXT: exec = s_or_b64 exec, {{.*}} purpose:Rejoin
; CHECK:      v_cndmask_b32 12, 11, [[MASK]]
; GFX12-LABEL: function @mask_phi
; GFX12:      %s{{[0-9]+}} = s_and_not1_b32 %s{{[0-9]+}}, exec_lo
define i32 @mask_phi(ptr addrspace(1) %in, i32 %v) {
entry:
  %c = icmp eq i32 %v, 7
  %before = icmp ugt i32 %v, 9
  br i1 %c, label %then, label %join
then:
  %loaded = load volatile i32, ptr addrspace(1) %in
  %inside = icmp ult i32 %loaded, 3
  br label %join
join:
  %m = phi i1 [ %before, %entry ], [ %inside, %then ]
  %r = select i1 %m, i32 11, i32 12
  ret i32 %r
}

; The counter is scalar in the loop. Lanes leave in different iterations, so outside the loop it is a VGPR, and a mask
; needs a phi in the header that collects the bits of the lanes that have left.
; CHECK-LABEL: function @divergent_loop
; CHECK:      bb.1:
; CHECK:      [[COUNTER:%s[0-9]+]] = PHI bb.0 0, bb.1
; CHECK-NEXT: [[EARLIER:%s[0-9]+x2]] = PHI bb.0 off, bb.1 [[COLLECTED:%s[0-9]+x2]]
; CHECK:      [[KEPT:%s[0-9]+x2]] = s_andn2_b64 [[EARLIER]], exec
; CHECK-NEXT: [[COLLECTED]] = s_or_b64 [[KEPT]],
; CHECK-NEXT: [[COPY:%v[0-9]+]] = COPY [[COUNTER]]
; CHECK-NEXT: exec = s_andn2_b64 exec, [[EXITED:%s[0-9]+x2]] purpose:NarrowExec
; CHECK-NEXT: s_cbranch_execnz bb.1
; CHECK:      = PHI bb.1 [[COLLECTED]]
; CHECK-NEXT: %v{{[0-9]+}} = PHI bb.1 [[COPY]]
; CHECK-NEXT: exec = s_or_b64 exec, [[EXITED]] purpose:RestoreExec
define i32 @divergent_loop(ptr addrspace(1) %in, i32 %v) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %loaded = load volatile i32, ptr addrspace(1) %in
  %odd = icmp ult i32 %loaded, 3
  %done = icmp uge i32 %next, %v
  br i1 %done, label %exit, label %loop
exit:
  %r = select i1 %odd, i32 %i, i32 12
  ret i32 %r
}

; In a waterfall loop the two CFGs differ. The wave repeats the body, but a lane runs it once, and until then goes round
; the header alone.
; CHECK-LABEL: function @waterfall
; CHECK:      bb.1:
; CHECK-COUNT-4: v_readfirstlane_b32
; CHECK:      s_and_saveexec_b64
; CHECK-NEXT: s_branch bb.2
; CHECK-NEXT: lane_successors (bb.1, bb.2)
; CHECK:      buffer_load_dword
; CHECK:      s_cbranch_execnz bb.1
; CHECK-NEXT: s_branch bb.3
; CHECK-NEXT: lane_successors (bb.3)
define i32 @waterfall(<4 x i32> %resource) {
  %r = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %resource, i32 0, i32 0, i32 0)
  ret i32 %r
}
