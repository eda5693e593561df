//! What every Cortex-M board shares: the clock, the receive queue, the log, faults and the stack.
//!
//! A board's binary sets up its clocks and UARTs, hands received bytes to [`received`] from its
//! interrupt handler, and calls [`run`].

#![no_std]

mod fault;
mod layout;
mod log;
mod port;
mod tick;

use core::time::Duration;

pub use port::received;
use testsift_core::link::{Reset, Vitals};
use testsift_core::profile::Profile;
use testsift_embedded::{Board, Entry};

/// The speed of both UARTs.
pub const BAUD: u32 = include!(concat!(env!("OUT_DIR"), "/baud.rs"));

/// A board whose clocks and UARTs are running.
pub struct Hardware {
    /// The name that `testsift device info` shows.
    pub name: &'static str,
    /// The profile that its memory is sized for.
    pub profile: Profile,
    /// The processor's clock.
    pub core_hz: u32,
    /// Whether the watchdog caused this start.
    pub watchdog_fired: bool,
    /// Sends a byte to the host, waiting for room.
    pub send: fn(u8),
    /// Sends a byte of the log, waiting for room.
    pub send_log: fn(u8),
    /// Restarts the watchdog's countdown.
    pub feed_watchdog: fn(),
}

/// Serves hosts for ever.
pub fn run(hardware: Hardware, mut core: cortex_m::Peripherals, memory: &mut [u8]) -> ! {
    fault::guard_stack(&mut core.MPU);
    tick::start(core.SYST, hardware.core_hz);
    log::start(hardware.send_log);
    let outside = if hardware.watchdog_fired { Reset::Watchdog } else { Reset::External };
    let last_reset = fault::take_cause().unwrap_or(outside);
    let (name, hz) = (hardware.name, hardware.core_hz);
    defmt::info!("{=str} at {=u32} Hz, after {=str}", name, hz, last_reset.name());

    let port = port::Uart { send: hardware.send };
    let board = CortexM { hardware, last_reset };
    match testsift_embedded::serve(port, board, memory, layout::linked_snapshot()) {}
}

struct CortexM {
    hardware: Hardware,
    last_reset: Reset,
}

impl Board for CortexM {
    fn name(&self) -> &'static str {
        self.hardware.name
    }

    fn profile(&self) -> Profile {
        self.hardware.profile
    }

    fn now(&self) -> Duration {
        tick::now()
    }

    fn sleep(&mut self) {
        port::sleep();
    }

    fn feed_watchdog(&mut self) {
        (self.hardware.feed_watchdog)();
    }

    fn vitals(&self) -> Vitals {
        Vitals {
            flash_bytes: layout::flash_bytes(),
            ram_bytes: layout::ram_bytes(),
            stack_bytes: layout::stack().len() as u32,
            stack_peak_bytes: layout::stack_peak_bytes(),
            last_reset: self.last_reset,
        }
    }

    fn log(&mut self, entry: Entry<'_>) {
        log::write(entry);
    }
}
