; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; CHECK-COUNT-4: global_load_ubyte
define i32 @f(ptr addrspace(1) %p) "target-features"="+unaligned-access-mode,-unaligned-access-mode" {
  %value = load i32, ptr addrspace(1) %p, align 1
  ret i32 %value
}
