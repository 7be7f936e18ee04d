; Processors: gfx803 gfx900 gfx90a gfx942 gfx1010 gfx1030 gfx1100 gfx1201 gfx1250
; Each lane gives, within its wave: the count of ids divisible by 3, plus lane 5's double, plus its right neighbour's
; id, plus the ids' sum.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %rest = urem i32 %id, 3
  %divisible = icmp eq i32 %rest, 0
  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %divisible)
  %wide = call i64 @llvm.ctpop.i64(i64 %votes)
  %count = trunc i64 %wide to i32
  %double = shl i32 %id, 1
  %fifth = call i32 @llvm.amdgcn.readlane.i32(i32 %double, i32 5)
  %next = add i32 %id, 1
  %address = shl i32 %next, 2
  %neighbour = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %id)
  %total = call i32 @llvm.amdgcn.wave.reduce.add.i32(i32 %id, i32 0)
  %a = add i32 %count, %fifth
  %b = add i32 %neighbour, %total
  %result = add i32 %a, %b
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
