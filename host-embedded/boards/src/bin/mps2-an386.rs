//! The image for Arm's MPS2 with the AN386 Cortex-M4 design, and for QEMU's `mps2-an386`.
//!
//! The link is UART0 and the log is UART1. There is no peripheral access crate for this board, and
//! its UART has five registers, so they are declared here.

#![no_std]
#![no_main]

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use testsift_boards::{BAUD, Hardware};
use testsift_core::profile::Profile;
use vcell::VolatileCell;

const PROFILE: Profile = Profile::Appliance;
const MEMORY_BYTES: usize = PROFILE.memory_bytes();

const CORE_HZ: u32 = 25_000_000;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [u8; MEMORY_BYTES] = [0; MEMORY_BYTES];

    let core = cortex_m::Peripherals::take().expect("nothing ran before");
    Uart::link().start(Uart::TX_ENABLE | Uart::RX_ENABLE | Uart::RX_INTERRUPT_ENABLE);
    Uart::log().start(Uart::TX_ENABLE);
    // SAFETY: nothing relies on this interrupt being masked.
    unsafe { NVIC::unmask(Uart0Receive) };

    let hardware = Hardware {
        name: "mps2-an386",
        profile: PROFILE,
        core_hz: CORE_HZ,
        watchdog_fired: false,
        send: |byte| Uart::link().send(byte),
        send_log: |byte| Uart::log().send(byte),
        feed_watchdog: || {},
    };
    testsift_boards::run(hardware, core, MEMORY)
}

/// The APB UART of Arm's Cortex-M System Design Kit.
#[repr(C)]
struct Uart {
    data: VolatileCell<u32>,
    state: VolatileCell<u32>,
    control: VolatileCell<u32>,
    interrupt_clear: VolatileCell<u32>,
    baud_divisor: VolatileCell<u32>,
}

impl Uart {
    const TX_FULL: u32 = 1;
    const RX_FULL: u32 = 1 << 1;
    const TX_ENABLE: u32 = 1;
    const RX_ENABLE: u32 = 1 << 1;
    const RX_INTERRUPT_ENABLE: u32 = 1 << 3;
    const RX_INTERRUPT: u32 = 1 << 1;

    fn link() -> &'static Uart {
        // SAFETY: UART0's registers are always at this address.
        unsafe { &*(0x4000_4000 as *const Uart) }
    }

    fn log() -> &'static Uart {
        // SAFETY: UART1's registers are always at this address.
        unsafe { &*(0x4000_5000 as *const Uart) }
    }

    fn start(&self, control: u32) {
        self.baud_divisor.set((CORE_HZ + BAUD / 2) / BAUD);
        self.control.set(control);
    }

    fn send(&self, byte: u8) {
        while self.state.get() & Uart::TX_FULL != 0 {}
        self.data.set(byte.into());
    }
}

#[derive(Clone, Copy)]
struct Uart0Receive;

// SAFETY: the number is constant, and is that of the first entry of `__INTERRUPTS`.
unsafe impl InterruptNumber for Uart0Receive {
    fn number(self) -> u16 {
        0
    }
}

#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [extern "C" fn(); 1] = [uart0_received];

extern "C" fn uart0_received() {
    let uart = Uart::link();
    // Cleared first, so that a byte that arrives meanwhile raises it again.
    uart.interrupt_clear.set(Uart::RX_INTERRUPT);
    if uart.state.get() & Uart::RX_FULL != 0 {
        testsift_boards::received(uart.data.get() as u8);
    }
}
