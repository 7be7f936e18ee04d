target triple = "amdgcn-amd-amdhsa"

define half @fixup(half %quotient, half %divisor, half %dividend) {
  %moved = call half @llvm.amdgcn.update.dpp(half %quotient, half %quotient, i32 273, i32 15, i32 15, i1 false)
  %fixed = call half @llvm.amdgcn.div.fixup(half %moved, half %divisor, half %dividend)
  ret half %fixed
}
