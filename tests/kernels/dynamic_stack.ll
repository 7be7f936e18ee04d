; Lane i fills i + 1 words with 0 to i, calls a function with an over-aligned frame, and gives their sum.
target triple = "amdgcn-amd-amdhsa"

; Gives zero if its array is aligned.
define i32 @misalignment() noinline {
  %array = alloca [64 x i32], align 256, addrspace(5)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %array, i8 -1, i32 256, i1 true)
  %address = ptrtoint ptr addrspace(5) %array to i32
  %opaque = call i32 asm "", "=v,0"(i32 %address)
  %low = and i32 %opaque, 255
  ret i32 %low
}

define i32 @sum(i32 %count) noinline {
entry:
  %words = alloca i32, i32 %count, addrspace(5)
  br label %fill
fill:
  %i = phi i32 [ 0, %entry ], [ %i.next, %fill ]
  %to = getelementptr i32, ptr addrspace(5) %words, i32 %i
  store i32 %i, ptr addrspace(5) %to
  %i.next = add i32 %i, 1
  %filling = icmp ult i32 %i.next, %count
  br i1 %filling, label %fill, label %between
between:
  %zero = call i32 @misalignment()
  br label %add
add:
  %j = phi i32 [ 0, %between ], [ %j.next, %add ]
  %total = phi i32 [ %zero, %between ], [ %total.next, %add ]
  %from = getelementptr i32, ptr addrspace(5) %words, i32 %j
  %word = load i32, ptr addrspace(5) %from
  %total.next = add i32 %total, %word
  %j.next = add i32 %j, 1
  %adding = icmp ult i32 %j.next, %count
  br i1 %adding, label %add, label %done
done:
  ret i32 %total.next
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %count = add i32 %id, 1
  %result = call i32 @sum(i32 %count)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
