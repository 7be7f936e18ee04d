; Each volatile store is a breakpoint. The variables all have different names.
target triple = "amdgcn-amd-amdhsa"
target datalayout = "p3:32:32-p5:32:32-A5"

@shared = internal addrspace(3) global [2 x i32] poison, !dbg !60

define internal void @leaf(ptr addrspace(1) %out, i32 %value) noinline !dbg !40 {
  %y = alloca i32, addrspace(5)
  store i32 %value, ptr addrspace(5) %y
    #dbg_declare(ptr addrspace(5) %y, !41, !DIExpression(), !49)
  ; These are callee-saved registers, in which the callers keep their own values.
  call void @clobber(), !dbg !49
  store volatile i32 %value, ptr addrspace(1) %out, !dbg !49
  %again = load i32, ptr addrspace(5) %y, !dbg !49
  store volatile i32 %again, ptr addrspace(1) %out, !dbg !49
  ret void, !dbg !49
}

define internal void @clobber() alwaysinline {
  ;DEVICE call void asm sideeffect "v_mov_b32 v40, 0\0Av_mov_b32 v41, 0\0Av_mov_b32 v42, 0\0As_mov_b32 s34, 0", "~{v40},~{v41},~{v42},~{s34}"()
  ret void
}

define internal i32 @twice(ptr addrspace(1) %out, i32 %value) alwaysinline !dbg !30 {
  %doubled = alloca i32, addrspace(5)
  call void @llvm.dbg.declare(metadata ptr addrspace(5) %doubled, metadata !31, metadata !DIExpression()), !dbg !39
  %product = mul i32 %value, 22, !dbg !39
  store i32 %product, ptr addrspace(5) %doubled, !dbg !39
  call void @leaf(ptr addrspace(1) %out, i32 %product), !dbg !39
  %result = load i32, ptr addrspace(5) %doubled, !dbg !39
  ret i32 %result, !dbg !39
}

define internal void @middle(ptr addrspace(1) %out, i32 %count) noinline !dbg !20 {
entry:
  %x = alloca i32, addrspace(5)
  %i = alloca i32, addrspace(5)
  %step = alloca i32, addrspace(5)
  %table = alloca [2 x i32], addrspace(5)
  store i32 %count, ptr addrspace(5) %x
    #dbg_declare(ptr addrspace(5) %x, !21, !DIExpression(DW_OP_constu, 5, DW_OP_swap, DW_OP_xderef), !28)
    #dbg_declare(ptr addrspace(5) %i, !22, !DIExpression(), !28)
    #dbg_declare(ptr addrspace(5) %table, !24, !DIExpression(), !28)
  store i32 0, ptr addrspace(5) %i, !dbg !28
  store volatile i64 -1, ptr addrspace(5) %table, align 4, !dbg !28
  br label %loop, !dbg !28

loop:
    #dbg_declare(ptr addrspace(5) %step, !23, !DIExpression(), !29)
  %index = load i32, ptr addrspace(5) %i, !dbg !29
  %sum = add i32 %index, %count, !dbg !29
  %mixed = xor i32 %sum, 77, !dbg !29
  store i32 %mixed, ptr addrspace(5) %step, !dbg !29
  store volatile i32 %mixed, ptr addrspace(1) %out, !dbg !29
  %got = call i32 @twice(ptr addrspace(1) %out, i32 %mixed), !dbg !29
  %parity = and i32 %index, 1, !dbg !29
  %slot = getelementptr i32, ptr addrspace(5) %table, i32 %parity, !dbg !29
  store volatile i32 %got, ptr addrspace(5) %slot, !dbg !29
  %next = add i32 %index, 1, !dbg !28
  store i32 %next, ptr addrspace(5) %i, !dbg !28
  %goes_on = icmp ult i32 %index, %count, !dbg !28
  br i1 %goes_on, label %loop, label %done, !dbg !28

done:
  store volatile i32 %count, ptr addrspace(1) %out, !dbg !28
  ret void, !dbg !28
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %seed) !dbg !10 {
entry:
  %n = alloca i32, addrspace(5)
  %id = alloca i32, addrspace(5)
  %pair = alloca { i32, i16, i16 }, addrspace(5)
  %pointer = alloca ptr addrspace(5), addrspace(5)
  %far = alloca i32, addrspace(5)
  store i32 %seed, ptr addrspace(5) %n
  store ptr addrspace(5) %far, ptr addrspace(5) %pointer
    #dbg_declare(ptr addrspace(5) %n, !11, !DIExpression(), !19)
    #dbg_declare(ptr addrspace(5) %id, !12, !DIExpression(), !19)
    #dbg_declare(ptr addrspace(5) %pair, !13, !DIExpression(), !19)
    #dbg_declare(ptr addrspace(5) %pointer, !14, !DIExpression(DW_OP_deref), !19)
  %lane = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !19
  store i32 %lane, ptr addrspace(5) %id, !dbg !19
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane, !dbg !19
  %scaled = mul i32 %lane, %seed, !dbg !19
  store i32 %scaled, ptr addrspace(5) %pair, !dbg !19
  store i32 %scaled, ptr addrspace(5) %far, !dbg !19
  %last = getelementptr i8, ptr addrspace(5) %pair, i32 6, !dbg !19
  store i16 513, ptr addrspace(5) %last, !dbg !19
  store volatile i32 %seed, ptr addrspace(3) @shared, !dbg !19
  store volatile i32 %scaled, ptr addrspace(1) %own, !dbg !19
  %count = urem i32 %lane, 3, !dbg !19
  %is_busy = icmp ne i32 %lane, 1, !dbg !19
  br i1 %is_busy, label %busy, label %done, !dbg !19

busy:
  call void @middle(ptr addrspace(1) %own, i32 %count), !dbg !19
  br label %done, !dbg !19

done:
  %total = add i32 %scaled, %lane, !dbg !19
  store volatile i32 %total, ptr addrspace(1) %own, !dbg !19
  ret void, !dbg !19
}

declare void @llvm.dbg.declare(metadata, metadata, metadata)

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !2, emissionKind: FullDebug, globals: !{!60})
!2 = !DIFile(filename: "variables.cl", directory: "/")
!3 = !DISubroutineType(types: !{null})
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!5 = !DICompositeType(tag: DW_TAG_array_type, baseType: !4, size: 64, elements: !{!DISubrange(count: 2)})
!10 = distinct !DISubprogram(name: "k", file: !2, line: 10, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!11 = !DILocalVariable(name: "n", arg: 2, scope: !10, line: 11, type: !4)
!12 = !DILocalVariable(name: "id", scope: !10, line: 12, type: !4)
!13 = !DILocalVariable(name: "pair", scope: !10, line: 13, type: !5)
!14 = !DILocalVariable(name: "indirect", scope: !10, line: 14, type: !4)
!19 = !DILocation(line: 19, scope: !10)
!20 = distinct !DISubprogram(name: "middle", file: !2, line: 20, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!21 = !DILocalVariable(name: "x", arg: 2, scope: !20, line: 21, type: !4)
!22 = !DILocalVariable(name: "i", scope: !20, line: 22, type: !4)
!23 = !DILocalVariable(name: "step", scope: !25, line: 25, type: !4)
!24 = !DILocalVariable(name: "table", scope: !20, line: 24, type: !5)
!25 = distinct !DILexicalBlock(scope: !20, file: !2, line: 25)
!28 = !DILocation(line: 28, scope: !20)
!29 = !DILocation(line: 29, scope: !25)
!30 = distinct !DISubprogram(name: "twice", file: !2, line: 30, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!31 = !DILocalVariable(name: "doubled", scope: !30, line: 31, type: !4)
!39 = !DILocation(line: 39, scope: !30)
!40 = distinct !DISubprogram(name: "leaf", file: !2, line: 40, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!41 = !DILocalVariable(name: "y", arg: 2, scope: !40, line: 41, type: !4)
!49 = !DILocation(line: 49, scope: !40)
!60 = !DIGlobalVariableExpression(var: !61, expr: !DIExpression(DW_OP_constu, 3, DW_OP_swap, DW_OP_xderef))
!61 = distinct !DIGlobalVariable(name: "shared", scope: !10, file: !2, type: !4, isLocal: true, isDefinition: true)
