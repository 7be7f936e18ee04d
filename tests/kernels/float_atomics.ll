; Every lane adds its number to a float in memory and a double in LDS, and a pair of ones to halves and to bfloats, and
; takes a maximum. Lane i gives 2016 + 2016 + 64 + 64 + 63 + i.
target triple = "amdgcn-amd-amdhsa"

@double = internal addrspace(3) global double poison
@bfloats = internal addrspace(3) global <2 x bfloat> poison

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = uitofp i32 %id to float
  %wide = fpext float %x to double
  %pair = getelementptr i32, ptr addrspace(1) %out, i32 1
  %peak = getelementptr i32, ptr addrspace(1) %out, i32 2
  store double 0.0, ptr addrspace(3) @double
  store <2 x bfloat> zeroinitializer, ptr addrspace(3) @bfloats
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %1 = atomicrmw fadd ptr addrspace(1) %out, float %x syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !0, !amdgpu.ignore.denormal.mode !0
  %2 = atomicrmw fadd ptr addrspace(1) %pair, <2 x half> splat (half 1.0) syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !0
  %3 = atomicrmw fmax ptr addrspace(1) %peak, double %wide syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !0
  %4 = atomicrmw fadd ptr addrspace(3) @double, double %wide monotonic
  %5 = atomicrmw fadd ptr addrspace(3) @bfloats, <2 x bfloat> splat (bfloat 1.0) monotonic
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %a = load volatile float, ptr addrspace(1) %out
  %halves = load volatile <2 x half>, ptr addrspace(1) %pair
  %greatest = load volatile double, ptr addrspace(1) %peak
  %sum = load volatile double, ptr addrspace(3) @double
  %bfloats = load volatile <2 x bfloat>, ptr addrspace(3) @bfloats
  %half = extractelement <2 x half> %halves, i32 1
  %bfloat = extractelement <2 x bfloat> %bfloats, i32 1
  %doubles = fadd double %greatest, %sum
  %b = fptrunc double %doubles to float
  %c = fpext half %half to float
  %d = fpext bfloat %bfloat to float
  %ab = fadd float %a, %b
  %cd = fadd float %c, %d
  %all = fadd float %ab, %cd
  %total = fadd float %all, %x
  %result = fptoui float %total to i32
  ; The results overwrite the sums, which every wave must have read by then.
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store volatile i32 %result, ptr addrspace(1) %slot
  ret void
}

!0 = !{}
