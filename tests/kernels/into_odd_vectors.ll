; The elements of a vector of i24 lie 3 bytes apart, not 4. Lane i gives 3i + 600.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr <512 x i24>, ptr addrspace(1) %out, i64 0, i32 %id
  %further = getelementptr <512 x i24>, ptr addrspace(1) %own, i64 0, i64 200
  %start = ptrtoint ptr addrspace(1) %out to i32
  %end = ptrtoint ptr addrspace(1) %further to i32
  %distance = sub i32 %end, %start
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %distance, ptr addrspace(1) %slot
  ret void
}
