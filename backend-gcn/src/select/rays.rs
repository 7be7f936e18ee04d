//! Ray intersection, and the stack of nodes in LDS.
//!
//! These instructions have more tuples than an [`Inst`](crate::mir::Inst) has operands, and some overwrite their
//! sources. So each is emitted as a statement of assembly, which waits for its own results.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{Instruction, Value};
use wavesmith_isa::Generation;
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Reg};

impl Selector<'_> {
    fn mnemonic(&self, opcode: Opcode) -> Result<&'static str> {
        self.require_opcode(opcode)?;
        Ok(opcode.mnemonic_on(self.builder.target.family()))
    }

    /// The tuples of a ray's address. Halves lie in their order on gfx10, and later each beside its inverse.
    fn ray_address(&mut self, operands: &[Value], is_16_bit: bool) -> Result<Vec<Parts>> {
        let mut tuples = operands.iter().map(|&operand| self.parts_of(operand)).collect::<Result<Vec<_>>>()?;
        let has_lists = self.builder.target.generation() >= Generation::Gfx11;
        if is_16_bit {
            let mut halves = tuples.split_off(3).concat();
            if has_lists {
                halves = [0, 3, 1, 4, 2, 5].map(|index| halves[index]).into();
            }
            tuples.push(self.builder.pack(&halves, 16));
        }
        Ok(if has_lists { tuples } else { vec![tuples.concat().into()] })
    }

    pub(super) fn select_ray_intersection(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let (&resource, operands) = call.arguments(self.module).split_last().expect("the signature has a resource");
        let (node, direction) = (self.shape_of(operands[0]), self.shape_of(operands[3]));
        if node.count != 1
            || !matches!(node.bits, 32 | 64)
            || direction.count != 3
            || !matches!(direction.bits, 16 | 32)
        {
            return self.unsupported_operation(call);
        }
        let opcode = match intrinsic {
            AmdgcnImageBvh8IntersectRay => ImageBvh8IntersectRay,
            AmdgcnImageBvhDualIntersectRay => ImageBvhDualIntersectRay,
            _ if node.bits == 64 => ImageBvh64IntersectRay,
            _ => ImageBvhIntersectRay,
        };
        let mnemonic = self.mnemonic(opcode)?;
        let mut tuples = self.ray_address(operands, direction.bits == 16)?;
        // The newer instructions take a mask beside the extent, and may transform the origin and the direction.
        let transforms_ray = intrinsic != AmdgcnImageBvhIntersectRay;
        if transforms_ray {
            let mask = tuples.remove(2)[0];
            tuples[1].push(self.builder.zero_extend(mask, 8));
        }
        let resource = self.parts_of(resource)?;
        let (resource, waterfall) = self.builder.begin_waterfall(&resource);
        let mut sources: Vec<Reg> =
            tuples.iter().map(|tuple| self.builder.materialise_unshared(tuple, Bank::Vector)).collect();
        let list: Vec<String> = (1..=sources.len()).map(|number| format!("${number}")).collect();
        let address = if let [only] = &list[..] { only.clone() } else { format!("[{}]", list.join(", ")) };
        sources.push(self.builder.materialise(&resource, Bank::Scalar));
        let modifier = if direction.bits == 16 { " a16" } else { "" };
        let wait = if self.builder.has(SWaitBvhcnt) { "\n\ts_wait_bvhcnt 0x0" } else { "" };
        let result = self.builder.new_register(Bank::Vector, opcode.info().defs[0].dwords);
        let text = format!("{mnemonic} $0, {address}, ${}{modifier}{wait}", sources.len());
        let overwritten = self.emit_assembly(text, &[result], &sources, if transforms_ray { &[2, 3] } else { &[] });
        self.builder.end_waterfall(waterfall);
        Ok([result].into_iter().chain(overwritten).flat_map(Part::all).collect())
    }

    pub(super) fn select_node_stack(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let opcode = match intrinsic {
            AmdgcnDsBvhStackPush8Pop1Rtn => DsBvhStackPush8Pop1RtnB32,
            AmdgcnDsBvhStackPush8Pop2Rtn => DsBvhStackPush8Pop2RtnB64,
            _ => DsBvhStackRtnB32,
        };
        let (mnemonic, offset) = (self.mnemonic(opcode)?, self.immediate(call.operands[3]));
        let mut sources = Vec::new();
        for &operand in &call.operands[..3] {
            let parts = self.parts_of(operand)?;
            sources.push(self.builder.materialise_unshared(&parts, Bank::Vector));
        }
        let wait = if self.builder.has(SWaitDscnt) { "s_wait_dscnt 0x0" } else { "s_waitcnt lgkmcnt(0)" };
        let result = self.builder.new_register(Bank::Vector, opcode.info().defs[0].dwords);
        let text = format!("{mnemonic} $0, $1, $2, $3 offset:{offset}\n\t{wait}");
        let address = self.emit_assembly(text, &[result], &sources, &[0]);
        Ok([result].into_iter().chain(address).flat_map(Part::all).collect())
    }
}
