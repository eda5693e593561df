//! The last pass over the code: resolves calls, and makes jumps and branches cheaper.

use super::code::orderings::{EQUAL, GREATER, LESS};
use super::code::{Instr, Op};

/// `addresses` are those of the functions, by declaration.
pub(super) fn link(code: &mut [Instr], addresses: &[u32]) {
    // Backwards, so that a forward jump finds its target already done.
    for at in (0..code.len()).rev() {
        let instr = code[at];
        code[at] = match instr.op() {
            Op::Call => Instr { c: addresses[instr.c as usize], ..instr },
            Op::Jump | Op::Nop => {
                let next = if instr.op() == Op::Nop { at + 1 } else { instr.c as usize };
                if next > at { shortcut(instr, code[next]) } else { instr }
            }
            Op::Branch | Op::BranchUnsigned | Op::BranchImm | Op::BranchUnsignedImm => {
                specialised(instr)
            }
            Op::AddImm if code[at + 1].op() == Op::IfLt => Instr { op: Op::CountUp as u8, ..instr },
            Op::AddUnsignedImm if code[at + 1].op() == Op::IfLtUnsigned => {
                Instr { op: Op::CountUpUnsigned as u8, ..instr }
            }
            _ => instr,
        };
    }
}

/// An instruction that only leads to a jump or a return may as well be that.
fn shortcut(instr: Instr, next: Instr) -> Instr {
    match (next.op(), next.cost.checked_add(instr.cost)) {
        (Op::Jump | Op::Return, Some(cost)) => Instr { cost, ..next },
        _ => instr,
    }
}

/// The branch that tests one relation, in place of one that looks it up in a set.
fn specialised(branch: Instr) -> Instr {
    const NOT_EQUAL: u32 = LESS | GREATER;
    const AT_MOST: u32 = LESS | EQUAL;
    // For `==`, `!=`, `<`, `<=`, `>` and `>=`.
    let ops = match branch.op() {
        Op::Branch => [Op::IfEq, Op::IfNe, Op::IfLt, Op::IfLe, Op::IfLt, Op::IfLe],
        Op::BranchUnsigned => [
            Op::IfEq,
            Op::IfNe,
            Op::IfLtUnsigned,
            Op::IfLeUnsigned,
            Op::IfLtUnsigned,
            Op::IfLeUnsigned,
        ],
        Op::BranchImm => {
            [Op::IfEqImm, Op::IfNeImm, Op::IfLtImm, Op::IfLeImm, Op::IfGtImm, Op::IfGeImm]
        }
        _ => [
            Op::IfEqImm,
            Op::IfNeImm,
            Op::IfLtUnsignedImm,
            Op::IfLeUnsignedImm,
            Op::IfGtUnsignedImm,
            Op::IfGeUnsignedImm,
        ],
    };
    let relation = match branch.orderings() {
        EQUAL => 0,
        NOT_EQUAL => 1,
        LESS => 2,
        AT_MOST => 3,
        GREATER => 4,
        _ => 5,
    };
    let instr = Instr { op: ops[relation] as u8, c: branch.low_c() as u32, ..branch };
    let swaps = relation >= 4 && matches!(branch.op(), Op::Branch | Op::BranchUnsigned);
    if swaps { Instr { a: branch.b as u16, b: branch.a.into(), ..instr } } else { instr }
}
