; 16-bit operations that have no packed form, on the high and the low halves of registers.
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %bits = mul i32 %id, -1640531535
  %shorts = bitcast i32 %bits to <2 x i16>
  %small = ashr <2 x i16> %shorts, <i16 5, i16 6>
  %floats = sitofp <2 x i16> %small to <2 x half>
  %scaled = fmul <2 x half> %floats, <half 0.375, half 0.625>
  %floors = call <2 x half> @llvm.floor(<2 x half> %scaled)
  %ceilings = call <2 x half> @llvm.ceil(<2 x half> %scaled)
  %high = extractelement <2 x half> %floors, i32 1
  %low = extractelement <2 x half> %ceilings, i32 0
  %other_high = extractelement <2 x half> %scaled, i32 1
  %difference = fsub half %low, %high
  %greater = call half @llvm.maxnum(half %other_high, half %low)
  %first = insertelement <2 x half> poison, half %greater, i32 0
  %pair = insertelement <2 x half> %first, half %difference, i32 1
  %sums = fadd <2 x half> %pair, %floors
  %integers = fptosi <2 x half> %sums to <2 x i16>
  %is_less = fcmp olt half %high, %low
  %as_word = bitcast <2 x i16> %integers to i32
  %pair_word = bitcast <2 x half> %pair to i32
  %product = mul i32 %as_word, 7
  %chosen = select i1 %is_less, i32 %product, i32 %as_word
  %result = add i32 %chosen, %pair_word
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
