; llvm-as branches.ll -o branches.bc, with LLVM 22.
source_filename = "branches"

@table = constant [2 x ptr] [ptr blockaddress(@jump, %second), ptr blockaddress(@jump, %first)]

define i32 @jump(ptr %address) {
entry:
  indirectbr ptr %address, [label %second, label %first, label %second]

first:
  %value = callbr i32 asm "", "=v,!i,~{memory}"() to label %third [label %second]

second:
  ret i32 2

third:
  ret i32 %value
}
