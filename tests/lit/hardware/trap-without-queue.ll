; RUN: not wavesmith run %s --mcpu gfx803 --grid 1 2>&1 | FileCheck %s
; CHECK: the kernel trapped without the queue's address in s[0:1]
define amdgpu_kernel void @k() {
  call void asm sideeffect "s_trap 2", ""()
  ret void
}
