//! Runs bytecode. All of a run's state is data, so it can pause and go on.
//!
//! Fuel is subtracted at every instruction and looked at only on jumps and calls. A run may thus
//! go a little past its last step, but nothing it does there can be seen: whoever started it finds
//! the fuel negative and calls the run exhausted, however it stopped.

use core::cmp::Ordering;

use bytemuck::Contiguous;

use super::arithmetic::{self, Status, signed, unsigned};
use super::code::{Instr, Op, unpack};
use super::heap::{Bytes, Heap};
use crate::spx::Builtin;
use crate::spx::syntax::{NodeId, Operator, Scalar};

/// How many frames fit, the root's included.
pub const MAX_FRAMES: usize = 256;

/// After this many bytes of work in built-ins, a run pauses although it has fuel.
const WORK_BETWEEN_PAUSES: usize = 1 << 18;

#[derive(Debug, Clone, Copy)]
pub(super) enum Stop {
    /// The run can go on.
    Paused,
    Returned(u64),
    Failed(Status),
    ClauseFalse(NodeId),
    TooDeep,
    OutOfHeap,
    OutOfRegisters,
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Stop::Failed(status)
    }
}

pub(super) struct Machine<'m> {
    pub(super) code: &'m [Instr],
    pub(super) registers: &'m mut [u64],
    /// The highest register at which any function's frame still fits.
    pub(super) last_base: usize,
    /// For each caller, the address to return to and its first register.
    pub(super) callers: &'m mut [[u32; 2]],
    pub(super) heap: Heap<'m>,
    pub(super) at: Position,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    /// The next instruction.
    pub(super) address: usize,
    /// The first register of the current frame.
    pub(super) base: usize,
    pub(super) depth: usize,
    /// Steps left until the next pause.
    pub(super) fuel: isize,
}

#[inline(always)]
fn holds(instr: Instr, ordering: Ordering) -> bool {
    instr.orderings() >> (ordering as i32 + 1) & 1 != 0
}

#[inline(always)]
fn compare_signed(left: u64, right: u64) -> Ordering {
    (left as i64).cmp(&(right as i64))
}

#[inline(always)]
fn constant(operand: u32) -> u64 {
    operand as i32 as u64
}

impl Machine<'_> {
    pub(super) fn run(&mut self) -> Stop {
        // A local copy stays in the processor's registers.
        let mut at = self.at;
        let Err(stop) = self.dispatch(&mut at);
        self.at = at;
        stop
    }

    #[inline(always)]
    fn dispatch(&mut self, at: &mut Position) -> Result<core::convert::Infallible, Stop> {
        use Operator::{Add, Div, Mul, Rem, Sub};
        let code = self.code;
        let mut r = &mut self.registers[at.base..];
        macro_rules! jump_if {
            ($condition:expr, $address:expr) => {
                if $condition {
                    at.address = $address;
                    if at.fuel < 0 {
                        return Err(Stop::Paused);
                    }
                }
            };
        }
        loop {
            let i = code[at.address];
            let (a, b, c) = (usize::from(i.a), i.b as usize, i.c as usize);
            at.address += 1;
            at.fuel -= isize::from(i.cost);
            match i.op() {
                Op::Const => r[a] = u64::from(i.b) | u64::from(i.c) << 32,
                Op::Move => r[a] = r[b],
                Op::Compare => r[a] = holds(i, compare_signed(r[i.low_c()], r[b])).into(),
                Op::CompareImm => {
                    r[a] = holds(i, compare_signed(r[i.low_c()], constant(i.b))).into()
                }
                Op::CompareUnsigned => r[a] = holds(i, r[i.low_c()].cmp(&r[b])).into(),
                Op::CompareUnsignedImm => r[a] = holds(i, r[i.low_c()].cmp(&constant(i.b))).into(),
                Op::Len => r[a] = Bytes::from(r[b]).len.into(),
                Op::Add => r[a] = signed(Add, r[b], r[c])?,
                Op::AddImm => r[a] = signed(Add, r[b], constant(i.c))?,
                Op::Sub => r[a] = signed(Sub, r[b], r[c])?,
                Op::SubImm => r[a] = signed(Sub, r[b], constant(i.c))?,
                Op::Mul => r[a] = signed(Mul, r[b], r[c])?,
                Op::MulImm => r[a] = signed(Mul, r[b], constant(i.c))?,
                Op::Div => r[a] = signed(Div, r[b], r[c])?,
                Op::DivImm => r[a] = signed(Div, r[b], constant(i.c))?,
                Op::Rem => r[a] = signed(Rem, r[b], r[c])?,
                Op::RemImm => r[a] = signed(Rem, r[b], constant(i.c))?,
                Op::AddUnsigned => r[a] = unsigned(Add, r[b], r[c])?,
                Op::AddUnsignedImm => r[a] = unsigned(Add, r[b], constant(i.c))?,
                Op::SubUnsigned => r[a] = unsigned(Sub, r[b], r[c])?,
                Op::SubUnsignedImm => r[a] = unsigned(Sub, r[b], constant(i.c))?,
                Op::MulUnsigned => r[a] = unsigned(Mul, r[b], r[c])?,
                Op::MulUnsignedImm => r[a] = unsigned(Mul, r[b], constant(i.c))?,
                Op::DivUnsigned => r[a] = unsigned(Div, r[b], r[c])?,
                Op::DivUnsignedImm => r[a] = unsigned(Div, r[b], constant(i.c))?,
                Op::RemUnsigned => r[a] = unsigned(Rem, r[b], r[c])?,
                Op::RemUnsignedImm => r[a] = unsigned(Rem, r[b], constant(i.c))?,
                Op::Nop => {}
                Op::ByteGet => {
                    let byte = self.heap.byte(r[b].into(), r[c]);
                    r[a..a + 2].copy_from_slice(&[byte.is_some().into(), byte.unwrap_or(0).into()]);
                }
                Op::Jump => jump_if!(true, c),
                Op::Branch => jump_if!(holds(i, compare_signed(r[a], r[b])), i.low_c()),
                Op::BranchImm => jump_if!(holds(i, compare_signed(r[a], constant(i.b))), i.low_c()),
                Op::BranchUnsigned => jump_if!(holds(i, r[a].cmp(&r[b])), i.low_c()),
                Op::BranchUnsignedImm => jump_if!(holds(i, r[a].cmp(&constant(i.b))), i.low_c()),
                Op::Call => {
                    *self.callers.get_mut(at.depth).ok_or(Stop::TooDeep)? =
                        [at.address as u32, at.base as u32];
                    (at.depth, at.base) = (at.depth + 1, at.base + a);
                    if at.base > self.last_base {
                        return Err(Stop::OutOfRegisters);
                    }
                    r = &mut self.registers[at.base..];
                    jump_if!(true, c);
                }
                Op::Return => {
                    r[0] = r[b];
                    at.depth = at.depth.checked_sub(1).ok_or(Stop::Returned(r[0]))?;
                    [at.address, at.base] = self.callers[at.depth].map(|saved| saved as usize);
                    r = &mut self.registers[at.base..];
                }
                Op::Fail => return Err(Stop::ClauseFalse(NodeId(i.c))),
                _ => uncommon(&code[at.address - 1], r, &mut self.heap)?,
            }
        }
    }
}

/// The instructions that would crowd the registers of the main loop.
#[inline(never)]
fn uncommon(i: &Instr, r: &mut [u64], heap: &mut Heap<'_>) -> Result<(), Stop> {
    let (a, b, c) = (usize::from(i.a), i.b as usize, i.c as usize);
    let ((first, second), (low, high)) = (unpack(i.b), unpack(i.c));
    let scalar = |number: usize| Scalar::from_integer(number as u8).unwrap_or(Scalar::I64);
    match i.op() {
        Op::Binary => {
            let operator = Operator::from_integer(low as u8).unwrap_or(Operator::Add);
            r[a] = arithmetic::binary(operator, scalar(high), r[first], r[second])?;
        }
        Op::Negate => r[a] = arithmetic::negate(scalar(c), r[b])?,
        Op::SameText => r[a] = heap.same_text(r[b].into(), r[c].into()).into(),
        Op::Builtin => {
            let builtin = Builtin::from_integer(high as u8).unwrap_or(Builtin::StringIsEmpty);
            r[a] = heap.builtin(builtin, [r[first], r[second], r[low]])?;
        }
        Op::Box => r[a] = heap.put_in_box(&r[b..b + c])?,
        Op::Unbox => heap.unbox(r[b], &mut r[a..a + c]),
        Op::Copy => r.copy_within(b..b + c, a),
        Op::Mark => r[a] = heap.top as u64,
        _ => heap.top = r[a] as usize,
    }
    if heap.work > WORK_BETWEEN_PAUSES { Err(Stop::Paused) } else { Ok(()) }
}
