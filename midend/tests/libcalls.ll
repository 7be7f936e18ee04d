; The builtins as the OpenCL specification defines them, to run calls that are not folded.

define float @_Z3powff(float %x, float %y) {
  %r = call float @llvm.pow.f32(float %x, float %y)
  ret float %r
}

define float @_Z4pownfi(float %x, i32 %n) {
  %wide = fpext float %x to double
  %y = sitofp i32 %n to double
  %power = call double @llvm.pow.f64(double %wide, double %y)
  %r = fptrunc double %power to float
  ret float %r
}

; exp(y * log(x)) has all of powr's special cases.
define float @_Z4powrff(float %x, float %y) {
  %wide_x = fpext float %x to double
  %wide_y = fpext float %y to double
  %log = call double @llvm.log2.f64(double %wide_x)
  %scaled = fmul double %log, %wide_y
  %power = call double @llvm.exp2.f64(double %scaled)
  %r = fptrunc double %power to float
  ret float %r
}

define float @_Z5rootnfi(float %x, i32 %n) {
  %degree = sitofp i32 %n to float
  %y = fdiv float 1.0, %degree
  %size = call float @llvm.fabs.f32(float %x)
  %root = call float @llvm.pow.f32(float %size, float %y)
  %signed = call float @llvm.copysign.f32(float %root, float %x)
  %negative = fcmp olt float %x, 0.0
  %none = icmp eq i32 %n, 0
  %undefined = or i1 %negative, %none
  %even = select i1 %undefined, float 0x7FF8000000000000, float %root
  %is_odd = trunc i32 %n to i1
  %r = select i1 %is_odd, float %signed, float %even
  ret float %r
}

define float @_Z4sqrtf(float %x) {
  %r = call float @llvm.sqrt.f32(float %x)
  ret float %r
}

define float @_Z5rsqrtf(float %x) {
  %root = call float @llvm.sqrt.f32(float %x)
  %r = fdiv float 1.0, %root
  ret float %r
}

define float @_Z4cbrtf(float %x) {
  %r = call float @_Z5rootnfi(float %x, i32 3) nobuiltin
  ret float %r
}

define float @_Z3fmafff(float %x, float %y, float %z) {
  %r = call float @llvm.fma.f32(float %x, float %y, float %z)
  ret float %r
}

define float @_Z13native_divideff(float %x, float %y) {
  %r = fdiv float %x, %y
  ret float %r
}

define float @_Z3sinf(float %x) {
  %r = call float @llvm.sin.f32(float %x)
  ret float %r
}

define float @_Z3cosf(float %x) {
  %r = call float @llvm.cos.f32(float %x)
  ret float %r
}

define float @_Z6sincosfPf(float %x, ptr %cosine) {
  %c = call float @llvm.cos.f32(float %x)
  store float %c, ptr %cosine
  %r = call float @llvm.sin.f32(float %x)
  ret float %r
}
