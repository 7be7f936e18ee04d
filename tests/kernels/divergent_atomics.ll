; Atomics at one address with a different operand in each lane: in full waves, and then in the odd lanes alone.
; Lanes may go in any order, but each must get what the one before it left. Then the sum of the changes that they see in
; the counter's square is the same for every order.
@counters = internal addrspace(3) global [8 x i32] poison, align 32

define internal void @count_change(ptr addrspace(1) %out, i32 %index, i32 %old, i32 %new) alwaysinline {
  %old_square = mul i32 %old, %old
  %new_square = mul i32 %new, %new
  %change = sub i32 %new_square, %old_square
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %index
  atomicrmw add ptr addrspace(1) %slot, i32 %change syncscope("agent") monotonic
  ret void
}

define internal void @apply_all(ptr addrspace(1) %out, i32 %value) alwaysinline {
  %place = and i32 %value, 27
  %bit = shl i32 1, %place
  %hole = xor i32 %bit, -1
  %add_old = atomicrmw add ptr addrspace(3) @counters, i32 %value monotonic
  %add_new = add i32 %add_old, %value
  call void @count_change(ptr addrspace(1) %out, i32 0, i32 %add_old, i32 %add_new)
  %sub_old = atomicrmw sub ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 1), i32 %value monotonic
  %sub_new = sub i32 %sub_old, %value
  call void @count_change(ptr addrspace(1) %out, i32 1, i32 %sub_old, i32 %sub_new)
  %xor_old = atomicrmw xor ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 2), i32 %value monotonic
  %xor_new = xor i32 %xor_old, %value
  call void @count_change(ptr addrspace(1) %out, i32 2, i32 %xor_old, i32 %xor_new)
  %and_old = atomicrmw and ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 3), i32 %hole monotonic
  %and_new = and i32 %and_old, %hole
  call void @count_change(ptr addrspace(1) %out, i32 3, i32 %and_old, i32 %and_new)
  %or_old = atomicrmw or ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 4), i32 %bit monotonic
  %or_new = or i32 %or_old, %bit
  call void @count_change(ptr addrspace(1) %out, i32 4, i32 %or_old, i32 %or_new)
  %max_old = atomicrmw max ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 5), i32 %value monotonic
  %max_new = call i32 @llvm.smax(i32 %max_old, i32 %value)
  call void @count_change(ptr addrspace(1) %out, i32 5, i32 %max_old, i32 %max_new)
  %umin_old = atomicrmw umin ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 6), i32 %value monotonic
  %umin_new = call i32 @llvm.umin(i32 %umin_old, i32 %value)
  call void @count_change(ptr addrspace(1) %out, i32 6, i32 %umin_old, i32 %umin_new)

  ; At the system's scope this one is a loop of `cmpxchg` on most processors.
  %wide_slot = getelementptr i64, ptr addrspace(1) %out, i32 4
  %short = zext i32 %value to i64
  %wide = shl i64 %short, 7
  %wide_old = atomicrmw umax ptr addrspace(1) %wide_slot, i64 %wide monotonic
  %wide_new = call i64 @llvm.umax(i64 %wide_old, i64 %wide)
  %low_old = trunc i64 %wide_old to i32
  %low_new = trunc i64 %wide_new to i32
  call void @count_change(ptr addrspace(1) %out, i32 7, i32 %low_old, i32 %low_new)
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store <8 x i32> <i32 100, i32 1000, i32 5, i32 -1, i32 0, i32 -2000000000, i32 -1, i32 0>, ptr addrspace(3) @counters
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %number = add i32 %id, 1
  %value = mul i32 %number, -1640531535
  call void @apply_all(ptr addrspace(1) %out, i32 %value)
  %is_odd = trunc i32 %id to i1
  br i1 %is_odd, label %odd, label %done
odd:
  %other = mul i32 %value, 40503
  call void @apply_all(ptr addrspace(1) %out, i32 %other)
  br label %done
done:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %final = load <8 x i32>, ptr addrspace(3) @counters
  %rest = getelementptr i32, ptr addrspace(1) %out, i32 16
  store <8 x i32> %final, ptr addrspace(1) %rest
  ret void
}
