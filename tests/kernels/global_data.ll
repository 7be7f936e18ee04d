; Lane i gives a byte found through a pointer in an initialiser, plus 64 halves added atomically as floats.
target triple = "amdgcn-amd-amdhsa"

@text = private addrspace(4) constant [9 x i8] c"wavesmith"
@pointers = protected addrspace(1) global { i8, ptr addrspace(4) } { i8 1, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i64 2) }
@"odd name" = addrspace(1) global float 0.0

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %start = load ptr addrspace(4), ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @pointers, i64 8)
  %index = urem i32 %id, 7
  %place = getelementptr i8, ptr addrspace(4) %start, i32 %index
  %byte = load i8, ptr addrspace(4) %place
  %letter = zext i8 %byte to i32
  %old = atomicrmw fadd ptr addrspace(1) @"odd name", float 0.5 seq_cst
  call void @llvm.amdgcn.s.barrier()
  %total = load atomic float, ptr addrspace(1) @"odd name" acquire, align 4
  %whole = fptoui float %total to i32
  %result = add i32 %letter, %whole
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
