// Prints LLVM's table of AMDGPU opcodes, which no LLVM tool shows, for `mir.py`. The fields of a line are:
// name; number of defs; is a pseudo; ends a block; each operand's tie:class:early-clobber; implicit defs; implicit uses.

#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include <cstdio>

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  std::string error;
  llvm::Triple triple("amdgcn-amd-amdhsa");
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  const llvm::MCInstrInfo *opcodes = target->createMCInstrInfo();
  const llvm::MCRegisterInfo *registers = target->createMCRegInfo(triple);
  for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
    const llvm::MCInstrDesc &row = opcodes->get(opcode);
    printf("%s;%d;%d;%d;", opcodes->getName(opcode).str().c_str(), row.getNumDefs(), row.isPseudo(), row.isTerminator());
    for (unsigned index = 0; index < row.getNumOperands(); index++) {
      bool is_early_clobber = row.getOperandConstraint(index, llvm::MCOI::EARLY_CLOBBER) >= 0;
      printf("%d:%d:%d ", row.getOperandConstraint(index, llvm::MCOI::TIED_TO), row.operands()[index].RegClass, is_early_clobber);
    }
    for (auto implicit : {row.implicit_defs(), row.implicit_uses()}) {
      printf(";");
      for (llvm::MCPhysReg reg : implicit)
        printf("%s ", registers->getName(reg));
    }
    puts("");
  }
}
