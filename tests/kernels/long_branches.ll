; A loop whose body is 200 KB long, behind a divergent branch, runs 3 times in odd lanes.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %odd = trunc i32 %id to i1
  br i1 %odd, label %loop, label %done
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void asm sideeffect ".fill 12500, 4, 0xbf800000", ""()
  call void asm sideeffect ".fill 12500, 4, 0xbf800000", ""()
  %next = add i32 %round, 1
  call void asm sideeffect ".fill 12500, 4, 0xbf800000", ""()
  call void asm sideeffect ".fill 12500, 4, 0xbf800000", ""()
  %again = icmp ult i32 %next, 3
  br i1 %again, label %loop, label %done
done:
  %rounds = phi i32 [ 0, %entry ], [ %next, %loop ]
  %result = add i32 %id, %rounds
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
