; RUN: llc -mcpu=gfx900 -stop-after=amdgpu-atomic-optimizer < %s | FileCheck %s

; CHECK-LABEL: @uniform_operand(
; CHECK:       llvm.ctpop
; CHECK:       [[TOTAL:%.*]] = mul i64
; CHECK:       atomicrmw add ptr addrspace(1) {{.*}}, i64 [[TOTAL]]
define amdgpu_kernel void @uniform_operand(ptr addrspace(1) %counter, i64 %amount) {
  atomicrmw add ptr addrspace(1) %counter, i64 %amount monotonic
  ret void
}

; A full wave is scanned, and any other takes turns.
; CHECK-LABEL:   @divergent_operand(
; CHECK-COUNT-4: call i32 @llvm.amdgcn.update.dpp
; CHECK:         atomicrmw umax
; CHECK:         atomicrmw umax ptr addrspace(3) {{.*}}, i32 %id
define amdgpu_kernel void @divergent_operand(ptr addrspace(3) %counter) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  atomicrmw umax ptr addrspace(3) %counter, i32 %id monotonic
  ret void
}

; CHECK-LABEL: @left_alone(
; CHECK-NOT:   ballot
; CHECK:       ret void
define amdgpu_kernel void @left_alone(ptr addrspace(3) %counters) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) %counters, i32 %id
  atomicrmw add ptr addrspace(3) %own, i32 1 monotonic
  atomicrmw volatile add ptr addrspace(3) %counters, i32 1 monotonic
  atomicrmw fadd ptr addrspace(3) %counters, float 1.0 monotonic
  %is_first = icmp eq i32 %id, 0
  br i1 %is_first, label %one_lane, label %done
one_lane:
  atomicrmw add ptr addrspace(3) %counters, i32 1 monotonic
  br label %done
done:
  ret void
}
