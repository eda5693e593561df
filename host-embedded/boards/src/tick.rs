//! A coarse clock from SysTick. Its interrupt also wakes the loop to feed the watchdog.

use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;

/// As slow as SysTick's 24 bits allow at 168 MHz, in round numbers.
const TICKS_PER_SECOND: u32 = 20;

static TICKS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn start(mut timer: SYST, core_hz: u32) {
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(core_hz / TICKS_PER_SECOND - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

pub(crate) fn now() -> Duration {
    Duration::from_secs(1) / TICKS_PER_SECOND * TICKS.load(Ordering::Relaxed)
}

#[cortex_m_rt::exception]
fn SysTick() {
    TICKS.fetch_add(1, Ordering::Relaxed);
}
