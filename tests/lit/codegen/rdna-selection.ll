; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mcpu=gfx1201 -verify-machineinstrs < %s | FileCheck %s -check-prefix=GFX12

; The coordinates stay where they are.
; CHECK-LABEL: scattered_address:
; CHECK-NOT:   v_mov_b32
; CHECK:       image_load v0, [v2, v0],
define float @scattered_address(<8 x i32> inreg %image, i32 %y, i32 %unused, i32 %x) {
  %texel = call float @llvm.amdgcn.image.load.2d.f32.i32(i32 1, i32 %x, i32 %y, <8 x i32> %image, i32 0, i32 0)
  ret float %texel
}

; CHECK-LABEL: consecutive_address:
; CHECK:       image_load v0, v[0:1],
define float @consecutive_address(<8 x i32> inreg %image, i32 %x, i32 %y) {
  %texel = call float @llvm.amdgcn.image.load.2d.f32.i32(i32 1, i32 %x, i32 %y, <8 x i32> %image, i32 0, i32 0)
  ret float %texel
}

; The exit tests the counter before its step.
; CHECK-LABEL: countdown:
; CHECK:       v_cmp_eq_u32_e32 vcc_lo, 1, [[COUNTER:v[0-9]+]]
; CHECK:       v_add_nc_u32_e32 [[COUNTER]], -1, [[COUNTER]]
define i32 @countdown(i32 %start) {
entry:
  br label %loop
loop:
  %counter = phi i32 [ %start, %entry ], [ %next, %loop ]
  %product = phi i32 [ 1, %entry ], [ %new_product, %loop ]
  %new_product = mul i32 %product, %counter
  %next = add i32 %counter, -1
  %is_done = icmp eq i32 %next, 0
  br i1 %is_done, label %exit, label %loop
exit:
  ret i32 %new_product
}

; GFX12-LABEL: uniform_floats:
; GFX12:       s_load_b96
; GFX12-NOT:   s_mul_f32
; GFX12:       s_fmac_f32
define amdgpu_kernel void @uniform_floats(ptr addrspace(4) %in, ptr addrspace(1) %out) {
  %second = getelementptr float, ptr addrspace(4) %in, i32 1
  %third = getelementptr float, ptr addrspace(4) %in, i32 2
  %a = load float, ptr addrspace(4) %in
  %b = load float, ptr addrspace(4) %second
  %c = load float, ptr addrspace(4) %third
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  store float %sum, ptr addrspace(1) %out
  ret void
}

; Two 4-bit weights become the mantissas of halves.
; CHECK-LABEL: dequantise:
; CHECK:       v_and_or_b32
define i32 @dequantise(i32 %weights) {
  %nibbles = and i32 %weights, u0x000f000f
  %halves = or disjoint i32 %nibbles, u0x64006400
  ret i32 %halves
}
