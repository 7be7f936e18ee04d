; What changes a program's meaning, and is not honoured, is an error at its function.
; RUN: llc -mcpu=gfx90a < %s
; RUN: sed 's/nounwind {/"denormal-fp-math"="preserve_sign" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='"preserve_sign" is no value of "denormal-fp-math"' %s
; RUN: sed 's/nounwind {/"denormal-fp-math-f32"="ieee,flush" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='"ieee,flush" is no value' %s
; RUN: sed 's/nounwind {/denormal_fpenv(keep) {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='"keep" is no value' %s
; RUN: sed 's/nounwind {/denormal_fpenv(double: preservesign) {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='can have a denormal mode of its own' %s
; RUN: sed 's/nounwind {/"denormal-fp-math"="positive-zero" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='"positive-zero" for inputs is not supported' %s
; RUN: sed 's/nounwind {/"amdgpu-ieee"="0" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='"0" is no value of "amdgpu-ieee"' %s
; RUN: sed 's/nounwind {/"target-features"="+tgspilt" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='did you mean' %s
; RUN: sed 's/nounwind {/"amdgpu-gds-size"="65536" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='bytes of GDS' %s
; RUN: sed 's/nounwind {/"amdgpu-max-num-workgroups"="4,4" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='needs three numbers' %s
; RUN: sed 's/nounwind {/prologue i32 0 {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='prologue data' %s
; RUN: sed 's/nounwind {/section ".rodata" {/' %s | not llc -mcpu=gfx90a 2>&1 | FileCheck -DMESSAGE='which holds data' %s
; CHECK: :[[#@LINE+1]]:{{[0-9]+}}: error: {{.*}}[[MESSAGE]]
define amdgpu_kernel void @k() nounwind {
  ret void
}
