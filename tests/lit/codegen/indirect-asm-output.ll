; RUN: not llc -mcpu=gfx900 %s -o - 2>&1 | FileCheck %s
define void @f(ptr addrspace(1) %out) {
  ; CHECK: :[[#@LINE+1]]:3: error: an indirect output of inline assembly is not supported
  call void asm "v_mov_b32 $0, 1", "=*v"(ptr addrspace(1) elementtype(i32) %out)
  ret void
}
