@__oclc_ISA_version = external addrspace(4) constant i32
@__oclc_finite_only_opt = external addrspace(4) constant i8
@__oclc_daz_opt = external addrspace(4) constant i8

define internal i32 @mode() {
  %finite = load i8, ptr addrspace(4) @__oclc_finite_only_opt
  %flush = load i8, ptr addrspace(4) @__oclc_daz_opt
  %tens = mul i8 %flush, 10
  %both = add i8 %tens, %finite
  %wide = zext i8 %both to i32
  ret i32 %wide
}

; The processor, 10 where denormals are flushed and 1 where all is finite.
define float @__ocml_describe() {
  %version = load i32, ptr addrspace(4) @__oclc_ISA_version
  %mode = call i32 @mode()
  %sum = add i32 %version, %mode
  %result = uitofp i32 %sum to float
  ret float %result
}

define void @never_reached() {
  call void @nowhere()
  ret void
}

declare void @nowhere()
