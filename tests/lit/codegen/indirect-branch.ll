; Each lane jumps through a table of blocks, as Zig's labelled `switch` and C's computed `goto` do. One block is listed
; twice, and the numbers of the values after the branch are as written.
; DEFINE: %{run} = wavesmith run %s --grid 3 out:i32:3 --verify-each
; RUN: %{run} --mcpu gfx900 -O0 | FileCheck %s --match-full-lines
; RUN: %{run} --mcpu gfx1201 | FileCheck %s --match-full-lines
; CHECK: 1 50 60
target triple = "amdgcn-amd-amdhsa"

@table = internal addrspace(4) constant [3 x ptr] [ptr blockaddress(@k, %done), ptr blockaddress(@k, %"times ten"), ptr blockaddress(@k, %3)]

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %0 = call i32 @llvm.amdgcn.workitem.id.x()
  %1 = getelementptr ptr, ptr addrspace(4) @table, i32 %0
  %2 = load ptr, ptr addrspace(4) %1
  indirectbr ptr %2, [label %3, label %done, label %"times ten", label %done]
3:
  %4 = add i32 %0, 4
  indirectbr ptr blockaddress(@k, %"times ten"), [label %done, label %"times ten"]
"times ten":
  %factor = phi i32 [ 5, %entry ], [ %4, %3 ]
  %product = mul i32 %factor, 10
  br label %done
done:
  %result = phi i32 [ 1, %entry ], [ 1, %entry ], [ -1, %3 ], [ %product, %"times ten" ]
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %0
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
