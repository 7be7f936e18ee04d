; Lane i gives fma(i, 2, 1) / 2 * 2 in bfloat, which holds these exactly.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = uitofp i32 %id to bfloat
  %odd = call bfloat @llvm.fma.bf16(bfloat %x, bfloat 0xR4000, bfloat 0xR3F80)
  %half = fdiv bfloat %odd, 0xR4000
  %back = fadd bfloat %half, %half
  %result = fptoui bfloat %back to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
