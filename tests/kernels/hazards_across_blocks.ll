; A lane select that a vector instruction wrote in the block before, and v_div_fmas right after its compare.
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %runs = icmp eq i32 %group, 0
  %within = and i32 %id, 31
  %next = add i32 %within, 5
  %lane = call i32 asm sideeffect "v_readfirstlane_b32 $0, $1", "=s,v"(i32 %next)
  br i1 %runs, label %read, label %end
read:
  %ten = call i32 asm sideeffect "v_readlane_b32 $0, $1, $2", "=s,v,s"(i32 %next, i32 %lane)
  %float = uitofp i32 %ten to float
  %never = icmp ugt i32 %within, %next
  %sum = call float @llvm.amdgcn.div.fmas.f32(float %float, float %float, float %float, i1 %never)
  %whole = fptoui float %sum to i32
  %result = add i32 %whole, %id
  store i32 %result, ptr addrspace(1) %slot
  br label %end
end:
  ret void
}
