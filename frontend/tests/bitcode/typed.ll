; After a change: llvm-as-14 typed.ll
%node = type { i32, %node addrspace(1)* }

define i32 @second(%node addrspace(1)* %first) {
  %link = getelementptr %node, %node addrspace(1)* %first, i64 0, i32 1
  %next = load %node addrspace(1)*, %node addrspace(1)* addrspace(1)* %link, align 8
  %field = bitcast %node addrspace(1)* %next to i32 addrspace(1)*
  %value = load i32, i32 addrspace(1)* %field, align 4
  ret i32 %value
}
