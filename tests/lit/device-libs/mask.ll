; RUN: opt -S -amdgpu-device-libs -mcpu=gfx900 -verify-each < %s | FileCheck %s -D#BASE=230417
; RUN: opt -S -amdgpu-device-libs -mcpu=fiji < %s | FileCheck %s -D#BASE=205569

declare i64 @__oclc_option_mask()

; CHECK-LABEL: define float @even(i64 %__option_mask, i32 inreg %n)
; CHECK:         [[FINITE:%.*]] = or i64 %__option_mask, 12
; CHECK-NEXT:    call nnan ninf float @__ocml_odd(i64 [[FINITE]], i32 %n)
define float @even(i32 inreg %n) {
  %r = call nnan ninf float @__ocml_odd(i32 %n)
  ret float %r
}

; CHECK-LABEL: define float @__ocml_odd(i64 %__option_mask, i32 %n)
; CHECK-NEXT:    call float @even(i64 %__option_mask, i32 inreg %n)
; CHECK-NEXT:    uitofp i64 %__option_mask to float
define float @__ocml_odd(i32 %n) {
  %again = call float @even(i32 inreg %n)
  %mask = call i64 @__oclc_option_mask()
  %r = uitofp i64 %mask to float
  ret float %r
}

; CHECK-LABEL: @kernel()
; CHECK-NEXT:    call float @__ocml_odd(i64 [[#BASE+4]], i32 1)
; CHECK-NEXT:    call fast float @__ocml_odd(i64 [[#BASE+14]], i32 2)
; A call's flags say nothing of what happens inside the user's own function.
; CHECK-NEXT:    call fast float @strict(i64 [[#BASE+4]])
define amdgpu_kernel void @kernel() "no-nans-fp-math"="true" "no-infs-fp-math"="false" {
  %own = call float @__ocml_odd(i32 1)
  %fast = call fast float @__ocml_odd(i32 2)
  %user = call fast float @strict()
  ret void
}

define float @strict() {
  %inner = call float @__ocml_odd(i32 3)
  ret float %inner
}
