; Atomics with one address and one operand, which the first lane does for all: here the odd lanes from 3 up.
; Lanes may go in any order, so the values that they get are summed.
@counters = internal addrspace(3) global [4 x i32] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store <4 x i32> <i32 100, i32 1000, i32 5, i32 9>, ptr addrspace(3) @counters
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %odd = trunc i32 %id to i1
  %late = icmp ugt i32 %id, 2
  %acts = and i1 %odd, %late
  br i1 %acts, label %act, label %done
act:
  %added = atomicrmw add ptr addrspace(3) @counters, i32 3 monotonic
  %taken = atomicrmw sub ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 1), i32 2 monotonic
  %joined = atomicrmw or ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 2), i32 2 monotonic
  %least = atomicrmw min ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @counters, i32 3), i32 -1 monotonic
  %sum1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  %sum2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  %sum3 = getelementptr i32, ptr addrspace(1) %out, i32 3
  %count = getelementptr i32, ptr addrspace(1) %out, i32 4
  atomicrmw add ptr addrspace(1) %out, i32 %added monotonic
  atomicrmw add ptr addrspace(1) %sum1, i32 %taken monotonic
  atomicrmw add ptr addrspace(1) %sum2, i32 %joined monotonic
  atomicrmw add ptr addrspace(1) %sum3, i32 %least monotonic
  atomicrmw add ptr addrspace(1) %count, i32 1 monotonic
  br label %done
done:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %final = load <4 x i32>, ptr addrspace(3) @counters
  %rest = getelementptr i32, ptr addrspace(1) %out, i32 8
  store <4 x i32> %final, ptr addrspace(1) %rest
  ret void
}
