; Image data of 16 bits came with gfx8, and addresses of 16 bits with gfx9.
; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx700 < %s 2>&1 | FileCheck --check-prefix=GFX7 %s
; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 < %s 2>&1 | FileCheck --check-prefix=GFX8 %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; CHECK: image_load {{.*}} a16 d16
define half @fetch(<8 x i32> inreg %image, i16 %x) {
  ; GFX7: :[[@LINE+2]]:{{[0-9]+}}: error: this operation needs 16-bit image data, which is not supported on gfx700
  ; GFX8: :[[@LINE+1]]:{{[0-9]+}}: error: this operation needs a 16-bit image address, which is not supported on gfx803
  %texel = call half @llvm.amdgcn.image.load.1d.f16.i16(i32 1, i16 %x, <8 x i32> %image, i32 0, i32 0)
  ret half %texel
}
