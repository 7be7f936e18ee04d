; Even at -O0, the side of a library's branch that is for other processors goes.

; RUN: wavesmith compile %s --mcpu gfx900 -O0 -S | FileCheck %s --check-prefix=GFX9
; GFX9: s_memrealtime
; RUN: wavesmith compile %s --mcpu gfx1100 -O0 -S | FileCheck %s --check-prefix=GFX11
; GFX11: s_sendmsg_rtn_b64

@__oclc_ISA_version = external addrspace(4) constant i32

define internal i64 @real_time() {
entry:
  %version = load i32, ptr addrspace(4) @__oclc_ISA_version
  %is_old = icmp slt i32 %version, 11000
  br i1 %is_old, label %old, label %new

old:
  %by_memory = call i64 @llvm.amdgcn.s.memrealtime()
  ret i64 %by_memory

new:
  %by_message = call i64 @llvm.amdgcn.s.sendmsg.rtn.i64(i32 131)
  ret i64 %by_message
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %time = call i64 @real_time()
  store i64 %time, ptr addrspace(1) %out
  ret void
}
