; The emulator reports a shader that overwrites what an export has yet to read, or that returns with a load outstanding.
; RUN: wavesmith llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj %s -o %t.o
; DEFINE: %{run} = not wavesmith run-shader %t.o --vgpr f32:1 --parameters f32:1,2,3 --function
; RUN: %{run} overwrites 2>&1 | FileCheck %s --check-prefix=EXPORT
; RUN: %{run} returns 2>&1 | FileCheck %s --check-prefix=RETURN
; EXPORT: v0 is overwritten before its export has read it: needs s_waitcnt expcnt(0)
; RETURN: the shader returns before the load of v1 is waited for
.type overwrites,@function
overwrites:
  exp mrt0 v0, off, off, off done
  v_mov_b32 v0, 0
  s_endpgm
.size overwrites, . - overwrites

.type returns,@function
returns:
  s_mov_b32 m0, 0
  lds_param_load v1, attr0.x
.size returns, . - returns
