//! What each processor's relocations mean, as far as fingerprints need to know.

use super::{Header, Relocation};

/// A processor whose compilers and assemblers leave a relocation at every reference that crosses
/// from one section to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Machine {
    X86_64,
    AArch64,
    Arm,
    RiscV,
}

/// Exactly where a relocation points.
pub(crate) struct Aim {
    /// The distance from its symbol.
    pub(crate) distance: i64,
    /// The bits of the relocated word that hold this distance.
    pub(crate) stored_bits: u32,
}

impl Machine {
    pub(crate) fn of(header: &Header) -> Option<Self> {
        match header.machine {
            _ if header.is_big_endian => None,
            40 => Some(Machine::Arm),
            62 => Some(Machine::X86_64),
            183 if header.is_wide => Some(Machine::AArch64),
            243 => Some(Machine::RiscV),
            _ => None,
        }
    }

    /// Whether the processor's ABI defines this type of relocation.
    pub(crate) fn knows(self, kind: u32) -> bool {
        match self {
            Machine::X86_64 => matches!(kind, 0..=45),
            Machine::AArch64 => matches!(kind, 0 | 256..=315 | 512..=573),
            Machine::Arm => matches!(kind, 0..=111 | 129..=138),
            Machine::RiscV => matches!(kind, 0..=12 | 16..=65),
        }
    }

    /// Where `relocation` of the section `bytes` points, if its addend carries no unknown bias.
    pub(crate) fn aim(self, relocation: &Relocation, bytes: &[u8]) -> Option<Aim> {
        let (before, at) = bytes.split_at_checked(usize::try_from(relocation.offset).ok()?)?;
        let bias = match (self, relocation.kind) {
            // 64, 32, 32S and GOTOFF64.
            (Machine::X86_64, 1 | 10 | 11 | 25) => 0,
            // PC32 counts from the end of its instruction.
            (Machine::X86_64, 2) if ends_with_displacement(before) => 4,
            // ABS64, ABS32, the MOVW family, and page and offset pairs.
            (Machine::AArch64, 257 | 258 | 263..=269 | 273..=278 | 284..=286 | 299) => 0,
            // 32, 64, PCREL_HI20, HI20, LO12_I, LO12_S and RELAX.
            (Machine::RiscV, 1 | 2 | 23 | 26..=28 | 51) => 0,
            (Machine::Arm, kind) if relocation.addend == 0 => {
                return arm_aim(kind, u32::from_le_bytes(*at.first_chunk()?));
            }
            _ => return None,
        };
        Some(Aim { distance: relocation.addend.checked_add(bias)?, stored_bits: 0 })
    }

    /// How many bytes the instruction of `relocation` reads, if it loads one floating-point number.
    pub(crate) fn scalar_bytes(self, relocation: &Relocation, bytes: &[u8]) -> Option<usize> {
        let code = bytes.get(..usize::try_from(relocation.offset).ok()?)?;
        match code.last_chunk().filter(|_| (self, relocation.kind) == (Machine::X86_64, 2))? {
            [0xf2, 0x0f, 0x10 | 0x58..=0x5f, _]
            | [0xf3, 0x0f, 0x7e, _]
            | [0x66, 0x0f, 0x2e | 0x2f, _] => Some(8),
            [0xf3, 0x0f, 0x10 | 0x58..=0x5f, _] => Some(4),
            _ => None,
        }
    }
}

/// Whether `code` ends with the start of a RIP-relative instruction that takes no immediate.
fn ends_with_displacement(code: &[u8]) -> bool {
    match *code {
        [.., modrm] if modrm & 0xc7 != 0x05 => false,
        // Moves, comparisons and arithmetic of the two-byte map.
        [.., 0x0f, opcode, _] => matches!(
            opcode,
            0x10 | 0x28 | 0x2e | 0x2f | 0x54..=0x5f | 0x6e | 0x6f | 0x7e | 0xb6 | 0xb7
        ),
        // lea, mov and the x87 loads.
        [.., opcode, _] => matches!(opcode, 0x8d | 0x8b | 0xd9 | 0xdb | 0xdd),
        _ => false,
    }
}

/// Arm keeps an addend in the relocated word itself.
fn arm_aim(kind: u32, word: u32) -> Option<Aim> {
    let signed = |half: u32| i64::from(half as u16 as i16);
    let (distance, stored_bits) = match kind {
        // ABS32.
        2 => (i64::from(word as i32), u32::MAX),
        // MOVW_ABS_NC and MOVT_ABS.
        43 | 44 => (signed(word >> 4 & 0xf000 | word & 0xfff), 0x000f_0fff),
        // Their Thumb forms, as two halfwords.
        47 | 48 => {
            let high = (word & 0xf) << 12 | (word & 0x400) << 1;
            (signed(high | word >> 20 & 0x700 | word >> 16 & 0xff), 0x70ff_040f)
        }
        _ => return None,
    };
    Some(Aim { distance, stored_bits })
}
