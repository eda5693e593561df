//! Faults and panics: each leaves its cause behind and resets the board, so that the host's next
//! hello learns of it.

use cortex_m::peripheral::{MPU, SCB};
use testsift_core::link::Reset;

use crate::layout;

const CAUSES: [Reset; 3] = [Reset::Panic, Reset::StackOverflow, Reset::Fault];
/// Added to a cause, so that what RAM holds at power-on is not taken for one.
const MAGIC: u32 = 0x5117_fa00;

/// The guard is larger than any stack frame, so that none can step over it.
const GUARD_BYTES: usize = 1 << 20;

/// Forbids the addresses below the stack, whatever the chip would make of them.
pub(crate) fn guard_stack(mpu: &mut MPU) {
    const ENABLE: u32 = 1;
    const NEVER_EXECUTE: u32 = 1 << 28;
    const DEFAULT_MAP_ELSEWHERE: u32 = 1 << 2;
    let size = (GUARD_BYTES.ilog2() - 1) << 1;
    // SAFETY: the region holds nothing that the firmware uses. Its access bits are 0: no access.
    unsafe {
        mpu.rnr.write(0);
        mpu.rbar.write((layout::stack().start - GUARD_BYTES) as u32);
        mpu.rasr.write(NEVER_EXECUTE | size | ENABLE);
        mpu.ctrl.write(DEFAULT_MAP_ELSEWHERE | ENABLE);
    }
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// Why the firmware reset itself, if it did.
pub(crate) fn take_cause() -> Option<Reset> {
    // SAFETY: the linker script sets the word aside for this module.
    let word = unsafe { layout::last_words().read_volatile() };
    leave(0);
    CAUSES.into_iter().find(|&cause| word == MAGIC + cause as u32)
}

fn leave(word: u32) {
    // SAFETY: as in `take_cause`.
    unsafe { layout::last_words().write_volatile(word) };
}

fn reset(cause: Reset) -> ! {
    leave(MAGIC + cause as u32);
    SCB::sys_reset()
}

// After an overflow the stack pointer is useless, so the handler takes a new one before any Rust
// code runs. It never returns, so the frames that it overwrites are not missed.
core::arch::global_asm!(
    ".section .HardFault.entry, \"ax\"",
    ".global HardFault",
    ".type HardFault, %function",
    ".thumb_func",
    "HardFault:",
    "    mov r0, sp",
    "    ldr r1, =_stack_start",
    "    mov sp, r1",
    "    bl {faulted}",
    ".ltorg",
    faulted = sym faulted,
);

extern "C" fn faulted(stack_pointer: usize) -> ! {
    // A push that faults leaves the pointer where it was, up to sixteen registers above the end.
    let overflowed = stack_pointer < layout::stack().start + 64;
    reset(if overflowed { Reset::StackOverflow } else { Reset::Fault })
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    if let Some(place) = info.location() {
        defmt::error!("panic at {=str}:{=u32}", place.file(), place.line());
    }
    // The UART is still sending the log's last two bytes.
    cortex_m::asm::delay(1_000_000);
    reset(Reset::Panic)
}
