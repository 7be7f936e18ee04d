; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -verify-machineinstrs < %s | FileCheck %s

; Only the counters that the processor has are waited for.
; CHECK-LABEL: every_counter:
; CHECK:       s_wait_storecnt
; CHECK-NOT:   {{samplecnt|bvhcnt|expcnt}}
; CHECK:       s_set_pc_i64
define void @every_counter(ptr addrspace(1) %out) {
  store i32 0, ptr addrspace(1) %out
  call void @llvm.amdgcn.s.waitcnt(i32 0)
  ret void
}
