; Takes one step of the Collatz sequence for each number. Odd and even numbers take different branches.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @collatz(ptr addrspace(1) %numbers) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %numbers, i32 %id
  %x = load i32, ptr addrspace(1) %at
  %bit = and i32 %x, 1
  %is_even = icmp eq i32 %bit, 0
  br i1 %is_even, label %even, label %odd
even:
  %half = lshr i32 %x, 1
  br label %done
odd:
  %triple = mul i32 %x, 3
  %next = add i32 %triple, 1
  br label %done
done:
  %result = phi i32 [ %half, %even ], [ %next, %odd ]
  store i32 %result, ptr addrspace(1) %at
  ret void
}
