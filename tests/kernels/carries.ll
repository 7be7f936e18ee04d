; Wide sums, differences and comparisons, and saturating ones, on a value that all lanes share and on each lane's own.
; The operands are near the limits of their words, so that carries ripple.
define internal i32 @mix(i32 %seed) alwaysinline {
  %near = and i32 %seed, 3
  %word = sub i32 1, %near
  %spread = mul i32 %seed, -1640531535
  %a0 = insertelement <4 x i32> <i32 poison, i32 -1, i32 poison, i32 2147483647>, i32 %spread, i32 0
  %a1 = insertelement <4 x i32> %a0, i32 %word, i32 2
  %b0 = insertelement <4 x i32> <i32 -2147483648, i32 poison, i32 -1, i32 poison>, i32 %word, i32 1
  %top = xor i32 %word, -2147483648
  %b1 = insertelement <4 x i32> %b0, i32 %top, i32 3
  %a = bitcast <4 x i32> %a1 to i128
  %b = bitcast <4 x i32> %b1 to i128
  %sum = add i128 %a, %b
  %difference = sub i128 %b, %a
  %is_below = icmp ult i128 %a, %b
  %is_at_most = icmp sle i128 %sum, %difference
  %chosen = select i1 %is_below, i128 %sum, i128 %difference
  %short_a = trunc i128 %a to i96
  %short_b = trunc i128 %b to i96
  %is_greater = icmp sgt i96 %short_a, %short_b
  %words = bitcast i128 %chosen to <4 x i32>
  %folded = call i32 @llvm.vector.reduce.xor(<4 x i32> %words)

  %first = call { i32, i1 } @llvm.uadd.with.overflow(i32 %spread, i32 %folded)
  %low = extractvalue { i32, i1 } %first, 0
  %carry = extractvalue { i32, i1 } %first, 1
  %carry_word = zext i1 %carry to i32
  %second = call { i32, i1 } @llvm.usub.with.overflow(i32 %low, i32 %top)
  %less = extractvalue { i32, i1 } %second, 0
  %borrow = extractvalue { i32, i1 } %second, 1
  %borrow_word = zext i1 %borrow to i32
  %partial = add i32 %less, %word
  %high = add i32 %partial, %carry_word

  %long_a = trunc i128 %a to i64
  %long_b = trunc i128 %b to i64
  %third = call { i64, i1 } @llvm.uadd.with.overflow(i64 %long_a, i64 %long_b)
  %long_sum = extractvalue { i64, i1 } %third, 0
  %long_carry = extractvalue { i64, i1 } %third, 1
  %fourth = call { i64, i1 } @llvm.usub.with.overflow(i64 %long_sum, i64 -4294967296)
  %long_difference = extractvalue { i64, i1 } %fourth, 0
  %long_borrow = extractvalue { i64, i1 } %fourth, 1
  %just_one = xor i1 %long_carry, %long_borrow
  %long_shifted = lshr i64 %long_difference, 16
  %long_word = trunc i64 %long_shifted to i32
  %long_result = select i1 %just_one, i32 %long_word, i32 77

  %capped = call i32 @llvm.uadd.sat(i32 %spread, i32 3000000000)
  %floored = call i32 @llvm.usub.sat(i32 %spread, i32 %high)
  %half = trunc i32 %spread to i16
  %capped_half = call i16 @llvm.uadd.sat(i16 %half, i16 40000)
  %floored_half = call i16 @llvm.usub.sat(i16 %capped_half, i16 50000)
  %swapped = call i32 @llvm.bswap(i32 %capped)
  %odd = trunc i32 %spread to i19
  %least = call i19 @llvm.smin(i19 %odd, i19 -5)

  %at_most_word = select i1 %is_at_most, i32 1000, i32 0
  %greater_word = select i1 %is_greater, i32 20000, i32 0
  %half_word = zext i16 %floored_half to i32
  %least_word = sext i19 %least to i32
  %r1 = add i32 %high, %at_most_word
  %r2 = add i32 %r1, %greater_word
  %r3 = xor i32 %r2, %swapped
  %r4 = add i32 %r3, %half_word
  %r5 = xor i32 %r4, %least_word
  %r6 = mul i32 %r5, 3
  %r7 = add i32 %r6, %floored
  %r8 = sub i32 %r7, %borrow_word
  %r9 = xor i32 %r8, %long_result
  ret i32 %r9
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %uniform
uniform:
  %round = phi i32 [ 0, %entry ], [ %next, %uniform ]
  %shared = phi i32 [ 0, %entry ], [ %new_shared, %uniform ]
  %mixed = call i32 @mix(i32 %round)
  %scaled = mul i32 %shared, 31
  %new_shared = add i32 %scaled, %mixed
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, 64
  br i1 %is_done, label %divergent, label %uniform
divergent:
  ; Each lane counts down from its id to -2.
  %left = phi i32 [ %id, %uniform ], [ %fewer, %divergent ]
  %own = phi i32 [ %new_shared, %uniform ], [ %new_own, %divergent ]
  %own_mixed = call i32 @mix(i32 %left)
  %new_own = add i32 %own, %own_mixed
  %fewer = add i32 %left, -1
  %goes_on = icmp ne i32 %fewer, -2
  br i1 %goes_on, label %divergent, label %exit
exit:
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %new_own, ptr addrspace(1) %slot
  ret void
}
