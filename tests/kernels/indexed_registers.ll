; Vectors of each lane's own values, read and written at an index that all lanes share. The index of the last write is out
; of range in some rounds, where the result is poison and is not chosen; no other value may suffer.
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %one = insertelement <16 x i32> poison, i32 %id, i32 0
  %ids = shufflevector <16 x i32> %one, <16 x i32> poison, <16 x i32> zeroinitializer
  %start = mul <16 x i32> %ids, <i32 1, i32 2, i32 3, i32 5, i32 7, i32 11, i32 13, i32 17, i32 19, i32 23, i32 29, i32 31, i32 37, i32 41, i32 43, i32 47>
  %wide_start = bitcast <16 x i32> %start to <8 x i64>
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %words = phi <16 x i32> [ %start, %entry ], [ %kept, %loop ]
  %wides = phi <8 x i64> [ %wide_start, %entry ], [ %new_wides, %loop ]
  %hash = phi i32 [ 1, %entry ], [ %new_hash, %loop ]
  %stride = mul i32 %round, 5
  %at = and i32 %stride, 15
  %low = and i32 %round, 7
  %above = add i32 %low, 8
  %word = extractelement <16 x i32> %words, i32 %at
  %mixed = xor i32 %word, %hash
  %written = insertelement <16 x i32> %words, i32 %mixed, i32 %above
  %wide = extractelement <8 x i64> %wides, i32 %low
  %wide_word = zext i32 %word to i64
  %product = mul i64 %wide, 4294967311
  %new_wide = add i64 %product, %wide_word
  %wide_at = lshr i32 %at, 1
  %new_wides = insertelement <8 x i64> %wides, i64 %new_wide, i32 %wide_at
  %risky = insertelement <16 x i32> %written, i32 %hash, i32 %round
  %is_in_range = icmp ult i32 %round, 16
  %kept = select i1 %is_in_range, <16 x i32> %risky, <16 x i32> %written

  ; Bytes and shorts, at an index of the lane's own.
  %bytes = bitcast i64 %new_wide to <8 x i8>
  %lane_round = add i32 %id, %round
  %byte_at = and i32 %lane_round, 7
  %byte = extractelement <8 x i8> %bytes, i32 %byte_at
  %shorts = bitcast <16 x i32> %words to <32 x i16>
  %short_at = and i32 %lane_round, 31
  %short = extractelement <32 x i16> %shorts, i32 %short_at
  %byte_word = sext i8 %byte to i32
  %short_word = zext i16 %short to i32
  %small = add i32 %byte_word, %short_word
  %scaled = mul i32 %mixed, 31
  %new_hash = add i32 %scaled, %small
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, 40
  br i1 %is_done, label %exit, label %loop, !llvm.loop !0
exit:
  %sum = call i32 @llvm.vector.reduce.add(<16 x i32> %kept)
  %halves = bitcast <8 x i64> %new_wides to <16 x i32>
  %wide_sum = call i32 @llvm.vector.reduce.add(<16 x i32> %halves)
  %both = xor i32 %sum, %wide_sum
  %result = add i32 %both, %new_hash
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
