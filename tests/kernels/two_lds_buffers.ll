; Processors: gfx900 gfx908 gfx90a gfx942 gfx950
; Two buffers are filled straight from memory in turn, and each is read while the other's load is in flight.
target triple = "amdgcn-amd-amdhsa"

@ping = internal addrspace(3) global [64 x i32] poison
@pong = internal addrspace(3) global [64 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %value = mul i32 %id, %id
  store volatile i32 %value, ptr addrspace(1) %slot
  %in_ping = getelementptr i32, ptr addrspace(3) @ping, i32 %id
  %in_pong = getelementptr i32, ptr addrspace(3) @pong, i32 %id
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %slot, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  br label %loop
loop:
  %round = phi i32 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new_sum, %loop ]
  %first_lane = xor i32 %id, %round
  %first_source = getelementptr i32, ptr addrspace(1) %out, i32 %first_lane
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %first_source, ptr addrspace(3) @pong, i32 4, i32 0, i32 0)
  %first = load i32, ptr addrspace(3) %in_ping
  %mixed = add i32 %sum, %first
  %second_lane = and i32 %mixed, 63
  %second_source = getelementptr i32, ptr addrspace(1) %out, i32 %second_lane
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %second_source, ptr addrspace(3) @ping, i32 4, i32 0, i32 0)
  %second = load i32, ptr addrspace(3) %in_pong
  %scaled = mul i32 %mixed, 31
  %new_sum = add i32 %scaled, %second
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, 20
  br i1 %is_done, label %exit, label %loop
exit:
  %last = load i32, ptr addrspace(3) %in_ping
  %result = add i32 %new_sum, %last
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
