; Before gfx9 the trap handler takes the queue's address in s[0:1], in a callee too.
; RUN: llc -mcpu=gfx803 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mcpu=gfx700 -O0 -verify-machineinstrs < %s | FileCheck %s
; CHECK:      s_mov_b64 s[0:1],
; CHECK-NEXT: s_trap 2
; CHECK:      .amdhsa_user_sgpr_queue_ptr 1
; RUN: not wavesmith run %s --mcpu gfx803 --grid 1 2>&1 | FileCheck --check-prefix=TRAPS %s
; TRAPS: the kernel trapped
; TRAPS-NOT: queue
define internal void @stop() noinline "amdgpu-no-queue-ptr" {
  call void @llvm.trap()
  unreachable
}

define amdgpu_kernel void @k() "amdgpu-no-queue-ptr" {
  call void @stop()
  ret void
}
