; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavesmith run %s --kernel k --grid 3 in:u32:4294967295,5,0 in:u32:0,4294967295,0 in:u32:1,0,1 out:u32:12 \
; RUN:   | FileCheck %s -check-prefix=VALUES

; Each lane gives a sum and its carry, then a difference and its borrow.
; VALUES: 0 1 4294967294 0 4 1 6 1 1 0 4294967295 1

; CHECK-LABEL: k:
; CHECK-DAG: v_addc_co_u32
; CHECK-DAG: v_subb_co_u32
; CHECK-NOT: v_cmp_lt_u32
; CHECK: s_endpgm
define amdgpu_kernel void @k(ptr addrspace(1) %as, ptr addrspace(1) %bs, ptr addrspace(1) %carries, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at_a = getelementptr i32, ptr addrspace(1) %as, i32 %id
  %at_b = getelementptr i32, ptr addrspace(1) %bs, i32 %id
  %at_carry = getelementptr i32, ptr addrspace(1) %carries, i32 %id
  %a = load i32, ptr addrspace(1) %at_a
  %b = load i32, ptr addrspace(1) %at_b
  %flag = load i32, ptr addrspace(1) %at_carry
  %bit = icmp ne i32 %flag, 0
  %carry = zext i1 %bit to i32

  %partial = add i32 %a, %b
  %sum = add i32 %partial, %carry
  %first = icmp ult i32 %partial, %a
  %second = icmp ult i32 %sum, %partial
  %carry_out = or i1 %first, %second

  %less = sub i32 %a, %b
  %difference = sub i32 %less, %carry
  %first_borrow = icmp ult i32 %a, %b
  %second_borrow = icmp ult i32 %less, %carry
  %borrow_out = or i1 %first_borrow, %second_borrow

  %carry_word = zext i1 %carry_out to i32
  %borrow_word = zext i1 %borrow_out to i32
  %v0 = insertelement <4 x i32> poison, i32 %sum, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %carry_word, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %difference, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %borrow_word, i32 3
  %at_out = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 %id
  store <4 x i32> %v3, ptr addrspace(1) %at_out
  ret void
}

; The second comparison is not of this sum, so the `or` is no carry.
; CHECK-LABEL: other_comparison:
; CHECK-COUNT-2: v_cmp_lt_u32
define i1 @other_comparison(i32 %a, i32 %b, i1 %bit) {
  %carry = zext i1 %bit to i32
  %partial = add i32 %a, %b
  %sum = add i32 %partial, %carry
  %first = icmp ult i32 %partial, %a
  %second = icmp ult i32 %sum, %b
  %either = or i1 %first, %second
  ret i1 %either
}

; CHECK-LABEL: overflow_intrinsic:
; CHECK:       v_add_co_u32
; CHECK-NOT:   v_cmp
; CHECK:       v_addc_co_u32
define i32 @overflow_intrinsic(i32 %a, i32 %b, i32 %c, i32 %d) {
  %first = call { i32, i1 } @llvm.uadd.with.overflow(i32 %a, i32 %b)
  %bit = extractvalue { i32, i1 } %first, 1
  %carry = zext i1 %bit to i32
  %partial = add i32 %c, %d
  %sum = add i32 %partial, %carry
  ret i32 %sum
}

; CHECK-LABEL:   uniform_wide_sum:
; CHECK:         s_add_u32
; CHECK-COUNT-3: s_addc_u32
define amdgpu_kernel void @uniform_wide_sum(ptr addrspace(1) %out, i128 %a, i128 %b) {
  %sum = add i128 %a, %b
  store i128 %sum, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: saturating:
; CHECK:       v_add_u32_e64 v0, v0, v1 clamp
define i32 @saturating(i32 %a, i32 %b) {
  %sum = call i32 @llvm.uadd.sat(i32 %a, i32 %b)
  ret i32 %sum
}

; CHECK-LABEL: wide_overflow:
; CHECK:       v_sub_co_u32
; CHECK-NEXT:  v_subb_co_u32
; CHECK-NOT:   v_cmp
; CHECK:       s_setpc_b64
define i64 @wide_overflow(i64 %a, i64 %b) {
  %both = call { i64, i1 } @llvm.usub.with.overflow(i64 %a, i64 %b)
  %difference = extractvalue { i64, i1 } %both, 0
  %borrow = extractvalue { i64, i1 } %both, 1
  %result = select i1 %borrow, i64 0, i64 %difference
  ret i64 %result
}
