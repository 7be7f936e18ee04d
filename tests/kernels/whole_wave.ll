; Processors: gfx803 gfx900 gfx90a gfx942 gfx1010 gfx1030w64 gfx1100 gfx1100w64 gfx1201 gfx1250
; Odd lanes add what their three left neighbours in the row hold: 1 if active, 100 if not, 0 past the row.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %triple = mul i32 %id, 3
  %odd = trunc i32 %id to i1
  br i1 %odd, label %scan, label %done
scan:
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 1, i32 100)
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %two = add i32 %all, %left
  %further = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %two, i32 274, i32 15, i32 15, i1 false)
  %four = add i32 %two, %further
  %sum = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %four)
  br label %done
done:
  %result = phi i32 [ %triple, %entry ], [ %sum, %scan ]
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
