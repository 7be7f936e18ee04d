; `types.bc` is this file as LLVM 22's `llvm-as` writes it.
target triple = "amdgcn-amd-amdhsa"

@count = addrspace(1) global i32 0, !dbg !30

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) !dbg !10 {
  %kept = alloca i32, addrspace(5), !DIAssignID !40
    #dbg_assign(i1 poison, !11, !DIExpression(), !40, ptr addrspace(5) %kept, !DIExpression(), !19)
  %stale = alloca i32, addrspace(5), !DIAssignID !42
    #dbg_assign(i1 poison, !12, !DIExpression(), !42, ptr addrspace(5) %stale, !DIExpression(), !19)
  store volatile i32 %n, ptr addrspace(5) %kept, !DIAssignID !41
    #dbg_assign(i32 %n, !11, !DIExpression(), !41, ptr addrspace(5) %kept, !DIExpression(), !19)
    #dbg_assign(i32 7, !12, !DIExpression(), !43, ptr addrspace(5) %stale, !DIExpression(), !19)
  store volatile i32 %n, ptr addrspace(5) %stale
    #dbg_value(i16 258, !13, !DIExpression(DW_OP_LLVM_fragment, 16, 16), !19)
    #dbg_value(i32 1, !14, !DIExpression(), !19)
  %next = add i32 %n, 1, !dbg !19
    #dbg_value(i32 %next, !14, !DIExpression(), !19)
    #dbg_value(!DIArgList(i32 %n, i32 %next), !15, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !19)
  store i32 %next, ptr addrspace(1) %out, !dbg !19
  ret void, !dbg !19
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !2, emissionKind: FullDebug, enums: !{!20}, retainedTypes: !{!22, !27}, globals: !{!30, !32})
!2 = !DIFile(filename: "types.hip", directory: "/")
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)
!5 = !DINamespace(name: "space", scope: null)
!10 = distinct !DISubprogram(name: "k", scope: !2, file: !2, line: 10, type: !DISubroutineType(types: !{null}), spFlags: DISPFlagDefinition, unit: !1)
!11 = !DILocalVariable(name: "kept", scope: !10, type: !3)
!12 = !DILocalVariable(name: "stale", scope: !10, type: !3)
!13 = !DILocalVariable(name: "half", arg: 1, scope: !10, type: !3)
!14 = !DILocalVariable(name: "changing", scope: !10, type: !3)
!15 = !DILocalVariable(name: "computed", scope: !10, type: !3)
!19 = !DILocation(line: 19, scope: !10)
!20 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "Sign", scope: !5, baseType: !3, size: 32, flags: DIFlagEnumClass, elements: !{!DIEnumerator(name: "Minus", value: -1)})
!22 = distinct !DICompositeType(tag: DW_TAG_class_type, name: "List<3>", scope: !5, size: 64, elements: !{!23, !24, !26}, templateParams: !{!DITemplateValueParameter(name: "N", type: !3, value: i32 3)})
!23 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !22, baseType: !25, size: 32, flags: DIFlagPublic)
!24 = !DIDerivedType(tag: DW_TAG_member, name: "bits", scope: !22, baseType: !3, size: 5, offset: 35, flags: DIFlagPrivate | DIFlagBitField, extraData: i64 32)
!25 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !22, size: 32, dwarfAddressSpace: 3)
!26 = !DISubprogram(name: "get", scope: !22, type: !DISubroutineType(types: !{!3, !25}), spFlags: 0)
!27 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "Option", size: 64, elements: !{!28})
!28 = distinct !DICompositeType(tag: DW_TAG_variant_part, scope: !27, size: 64, elements: !{!29}, discriminator: !DIDerivedType(tag: DW_TAG_member, scope: !27, baseType: !4, size: 8))
!29 = !DIDerivedType(tag: DW_TAG_member, name: "Some", scope: !28, baseType: !3, size: 32, offset: 32, extraData: i8 -1)
!30 = !DIGlobalVariableExpression(var: !31, expr: !DIExpression())
!31 = distinct !DIGlobalVariable(name: "count", scope: !5, type: !3, isLocal: false, isDefinition: true)
!32 = !DIGlobalVariableExpression(var: !33, expr: !DIExpression(DW_OP_constu, 18446744073709551611, DW_OP_stack_value))
!33 = distinct !DIGlobalVariable(name: "folded", scope: !5, type: !3, isLocal: true, isDefinition: true)
!40 = distinct !DIAssignID()
!41 = distinct !DIAssignID()
!42 = distinct !DIAssignID()
!43 = distinct !DIAssignID()
