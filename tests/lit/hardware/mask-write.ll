; On gfx11 in wave64, a wait follows right behind the write of an SGPR that was read as a lane mask.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64 -verify-machineinstrs < %s | FileCheck %s
; CHECK: v_cndmask_b32_e32 {{.*}}, vcc
; CHECK: v_cmp_{{.*}} vcc,
; CHECK-NEXT: s_waitcnt_depctr depctr_va_vcc(0)
; CHECK: s_and_saveexec_b64 {{.*}}, vcc
define amdgpu_kernel void @choose(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %loaded = load volatile i32, ptr addrspace(1) %out
  %is_first = icmp eq i32 %id, 0
  %chosen = select i1 %is_first, i32 %loaded, i32 %id
  %square = mul i32 %chosen, %chosen
  %is_large = icmp ugt i32 %square, 9
  %stored = select i1 %is_large, i32 %square, i32 %loaded
  store volatile i32 %stored, ptr addrspace(1) %out
  br i1 %is_large, label %store, label %end

store:
  store i32 %square, ptr addrspace(1) %out
  br label %end

end:
  ret void
}
