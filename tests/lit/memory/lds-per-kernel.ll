; Dynamic LDS, and the static size that a callee sees, are each kernel's own. So is the size that the kernel asks for.
; RUN: wavesmith run %s --mcpu gfx900 -O0 --kernel small --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=SMALL %s
; RUN: wavesmith run %s --mcpu gfx900 --kernel small --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=SMALL %s
; RUN: wavesmith run %s --mcpu gfx942 --kernel small --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=SMALL %s
; RUN: wavesmith run %s --mcpu gfx1100 --kernel small --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=SMALL %s
; RUN: wavesmith run %s --mcpu gfx900 -O0 --kernel large --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=LARGE %s
; RUN: wavesmith run %s --mcpu gfx900 --kernel large --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=LARGE %s
; RUN: wavesmith run %s --mcpu gfx942 --kernel large --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=LARGE %s
; RUN: wavesmith run %s --mcpu gfx1100 --kernel large --lds 4 --grid 1 out:i32:2 | FileCheck --match-full-lines --check-prefix=LARGE %s
; SMALL: 16 16
; LARGE: 60000 60000
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck --check-prefix=SIZE %s
; SIZE: .amdhsa_group_segment_fixed_size 16
; SIZE: .amdhsa_group_segment_fixed_size 60000
@few = internal addrspace(3) global [4 x i32] poison
@many = internal addrspace(3) global [15000 x i32] poison
@dynamic = external addrspace(3) global [0 x i32]

define internal void @describe(ptr addrspace(1) %out) noinline {
  store volatile i32 1, ptr addrspace(3) @dynamic
  store i32 ptrtoint (ptr addrspace(3) @dynamic to i32), ptr addrspace(1) %out
  %size = call i32 @llvm.amdgcn.groupstaticsize()
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %size, ptr addrspace(1) %second
  ret void
}

define internal void @between(ptr addrspace(1) %out) noinline {
  call void @describe(ptr addrspace(1) %out)
  ret void
}

define amdgpu_kernel void @small(ptr addrspace(1) %out) {
  store volatile i32 1, ptr addrspace(3) @few
  call void @describe(ptr addrspace(1) %out)
  ret void
}

define amdgpu_kernel void @large(ptr addrspace(1) %out) {
  store volatile i32 1, ptr addrspace(3) @many
  call void @between(ptr addrspace(1) %out)
  ret void
}
