//! The link's UART as an `embedded-io` port: received by interrupt, sent by waiting.

use core::cell::RefCell;
use core::convert::Infallible;

use cortex_m::interrupt::{self, Mutex};
use heapless::Deque;
use testsift_core::link::CHUNK_BYTES;

/// Room for the one frame that a host may have under way.
static QUEUE: Mutex<RefCell<Deque<u8, { CHUNK_BYTES + 64 }>>> =
    Mutex::new(RefCell::new(Deque::new()));

/// Queues a byte from the host. If there is no room it is lost, and the link repairs that.
pub fn received(byte: u8) {
    interrupt::free(|cs| _ = QUEUE.borrow(cs).borrow_mut().push_back(byte));
}

/// Waits for an interrupt, unless a byte is queued.
pub(crate) fn sleep() {
    // A masked interrupt still ends the wait, so none can slip in between the look and the wait.
    interrupt::free(|cs| {
        if QUEUE.borrow(cs).borrow().is_empty() {
            cortex_m::asm::wfi();
        }
    });
}

pub(crate) struct Uart {
    pub(crate) send: fn(u8),
}

impl embedded_io::ErrorType for Uart {
    type Error = Infallible;
}

impl embedded_io::ReadReady for Uart {
    fn read_ready(&mut self) -> Result<bool, Infallible> {
        Ok(interrupt::free(|cs| !QUEUE.borrow(cs).borrow().is_empty()))
    }
}

impl embedded_io::Read for Uart {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        let Some(first) = buffer.first_mut() else { return Ok(0) };
        loop {
            if let Some(byte) = interrupt::free(|cs| QUEUE.borrow(cs).borrow_mut().pop_front()) {
                *first = byte;
                return Ok(1);
            }
            sleep();
        }
    }
}

impl embedded_io::Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        bytes.iter().copied().for_each(self.send);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
