; Doubles just above a power of two over doubles just below one: each lane gives its quotient's low bits.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane = zext i32 %id to i64
  %above = lshr i64 %lane, 3
  %top.bits = add i64 u0x4000000000000000, %above
  %below = and i64 %lane, 3
  %is.large = and i64 %lane, 4
  %exponent = shl i64 %is.large, 58
  %small = sub i64 u0x3fffffffffffffff, %below
  %bottom.bits = add i64 %small, %exponent
  %top = bitcast i64 %top.bits to double
  %bottom = bitcast i64 %bottom.bits to double
  %quotient = fdiv double %top, %bottom
  %bits = bitcast double %quotient to i64
  %low = trunc i64 %bits to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %low, ptr addrspace(1) %slot
  ret void
}
