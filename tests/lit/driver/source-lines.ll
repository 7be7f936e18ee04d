; A fault names its source line, whichever way the code object was made.
; RUN: not wavesmith run %s --grid 4 out:u32:2 2>&1 | FileCheck %s
; RUN: wavesmith compile -g --mcpu gfx900 %s -o %t.hsaco
; RUN: not wavesmith run %t.hsaco --grid 4 out:u32:2 2>&1 | FileCheck %s
; RUN: llc -mcpu=gfx900 %s -o - | wavesmith asm -o %t.hsaco
; RUN: not wavesmith run %t.hsaco --grid 4 out:u32:2 2>&1 | FileCheck %s
; RUN: wavesmith compile -S --mcpu gfx900 %s | FileCheck %s --check-prefix=PLAIN --implicit-check-not=.loc

; CHECK: out of bounds
; CHECK: {{global|flat}}_store_dword
; CHECK-NEXT: from /a "b"/fill.cl:7:12
; PLAIN: fill:

define amdgpu_kernel void @fill(ptr addrspace(1) %out) !dbg !8 {
  call void @inlined(ptr addrspace(1) %out), !dbg !9
  ret void, !dbg !9
}

define internal void @inlined(ptr addrspace(1) %out) !dbg !3 {
  %id = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !5
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id, !dbg !5
  store i32 %id, ptr addrspace(1) %place, !dbg !6
  ret void, !dbg !7
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "fill.cl", directory: "/a \22b\22")
!3 = distinct !DISubprogram(name: "inlined", file: !2, line: 5, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 6, column: 3, scope: !3)
!6 = !DILocation(line: 7, column: 12, scope: !3)
!7 = !DILocation(line: 8, column: 1, scope: !3)
!8 = distinct !DISubprogram(name: "fill", file: !2, line: 10, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!9 = !DILocation(line: 11, column: 3, scope: !8)
