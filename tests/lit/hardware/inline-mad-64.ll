; On gfx1100 to gfx1103 the result of `v_mad_u64_u32` may not overlap a source. rocRAND writes the instruction with no
; `&` on its output.

; RUN: wavesmith run %s --mcpu gfx1100 --grid 1 inout:u64:5,7,11 | FileCheck %s
; CHECK: {{^46 7 11$}}

define amdgpu_kernel void @multiply_add(ptr addrspace(1) %data) {
  %values = load volatile <3 x i64>, ptr addrspace(1) %data, align 8
  %wide_x = extractelement <3 x i64> %values, i32 0
  %wide_y = extractelement <3 x i64> %values, i32 1
  %z = extractelement <3 x i64> %values, i32 2
  %x = trunc i64 %wide_x to i32
  %y = trunc i64 %wide_y to i32
  %pair = call { i64, i32 } asm "v_mad_u64_u32 $0, $1, $2, $3, $4", "=v,=s,v,v,v"(i32 %x, i32 %y, i64 %z)
  %sum = extractvalue { i64, i32 } %pair, 0
  store i64 %sum, ptr addrspace(1) %data
  ret void
}
