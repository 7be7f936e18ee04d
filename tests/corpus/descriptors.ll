; One kernel for each thing that a kernel descriptor says. `cargo judges descriptors` compiles them for every processor.
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [300 x i32] poison, align 16

define amdgpu_kernel void @empty() {
  ret void
}

define amdgpu_kernel void @arguments(ptr addrspace(1) %out, i8 %byte, <3 x float> %vector) {
  store volatile i8 %byte, ptr addrspace(1) %out
  store volatile <3 x float> %vector, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @preloaded(ptr addrspace(1) inreg %out, i32 inreg %value, i32 %rest) {
  %sum = add i32 %value, %rest
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @ids_in_y(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %sum = add i32 %item, %group
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @ids_in_z(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %sum = add i32 %item, %group
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @dispatch(ptr addrspace(1) %out) {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %queue = call ptr addrspace(4) @llvm.amdgcn.queue.ptr()
  %id = call i64 @llvm.amdgcn.dispatch.id()
  store volatile ptr addrspace(4) %packet, ptr addrspace(1) %out
  store volatile ptr addrspace(4) %queue, ptr addrspace(1) %out
  store volatile i64 %id, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @hidden_arguments(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %groups = load i32, ptr addrspace(4) %hidden
  store i32 %groups, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @lds(i32 %index) {
  %place = getelementptr i32, ptr addrspace(3) @tile, i32 %index
  store volatile i32 1, ptr addrspace(3) %place
  ret void
}

define amdgpu_kernel void @scratch(i32 %index) {
  %array = alloca [200 x i32], addrspace(5)
  %place = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 1, ptr addrspace(5) %place
  ret void
}

define amdgpu_kernel void @dynamic_stack(i32 %count) {
  %array = alloca i32, i32 %count, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %array
  ret void
}

define internal i32 @twice(i32 %x) noinline norecurse {
  %double = shl i32 %x, 1
  ret i32 %double
}

define amdgpu_kernel void @call_without_stack(ptr addrspace(1) %out, i32 %x) norecurse {
  %double = call i32 @twice(i32 %x)
  store i32 %double, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @flushing() "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  ret void
}

define amdgpu_kernel void @no_ieee() "amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" {
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
