; RUN: llc -mcpu=gfx900 < %s | FileCheck %s
; RUN: llc -mcpu=gfx900 < %s | wavesmith asm -o %t
; CHECK:      .max_num_workgroups_x: 4
; CHECK-NEXT: .max_num_workgroups_z: 1
; CHECK-NEXT: .name: bounded
define amdgpu_kernel void @bounded() "amdgpu-max-num-workgroups"="4,4294967295,1" {
  ret void
}

; CHECK: .kind: init
; CHECK: .name: first
define amdgpu_kernel void @first() "device-init" {
  ret void
}
