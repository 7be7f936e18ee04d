; After a change: llvm-as-22 current.ll
source_filename = "current.ll"
target triple = "amdgcn-amd-amdhsa"

%pair = type { i32, float }

$shared = comdat any

@table = addrspace(4) constant [2 x %pair] [%pair { i32 -1, float 1.5 }, %pair zeroinitializer], align 8
@text = private unnamed_addr addrspace(4) constant [3 x i8] c"hi\00"
@inner = addrspace(1) global ptr addrspace(4) getelementptr inbounds (i8, ptr addrspace(4) @table, i64 4)
@wide = addrspace(1) global i128 -170141183460469231731687303715884105727

@other_name = alias i32 (i32), ptr @shared

define linkonce_odr hidden range(i32 0, 8) i32 @shared(i32 noundef %x) #0 comdat {
  %masked = and i32 %x, 7
  ret i32 %masked
}

define amdgpu_kernel void @sum(ptr addrspace(1) captures(none) %out, <2 x float> nofpclass(nan) %v) {
entry:
  %slot = alloca %pair, align 4, addrspace(5)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %old = atomicrmw add ptr addrspace(1) %out, i32 %i syncscope("agent") monotonic, align 4
  %more = icmp samesign ult i32 %next, 4
  br i1 %more, label %loop, label %done, !hint !0
done:
  %swapped = shufflevector <2 x float> %v, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %scaled = fmul nnan afn <2 x float> %swapped, <float 2.0, float 3.0>
  %low = tail call i32 @other_name(i32 %old)
  %at = getelementptr inbounds nuw float, ptr addrspace(1) %out, i32 %low
  store volatile <2 x float> %scaled, ptr addrspace(1) %at, align 8
  switch i32 %low, label %end [ i32 3, label %end ]
end:
  ret void
}

attributes #0 = { nounwind memory(argmem: read) "key"="value" }

!0 = distinct !{!0, !"text", i32 1, null}
