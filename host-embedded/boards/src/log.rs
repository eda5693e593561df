//! The `defmt` log, on a UART of its own. `testsift device logs` decodes it.

use core::cell::Cell;

use cortex_m::interrupt::{self, Mutex};
use testsift_core::link::Fault;
use testsift_embedded::Entry;

use crate::{layout, tick};

defmt::timestamp!("{=u64:ms}", tick::now().as_millis() as u64);

pub(crate) fn start(send: fn(u8)) {
    put_back(Line { encoder: defmt::Encoder::new(), send });
}

pub(crate) fn write(entry: Entry<'_>) {
    match entry {
        Entry::Greeted => defmt::info!("a host said hello"),
        Entry::Snapshot { bytes, nodes } => {
            defmt::info!("holding a snapshot of {=usize} bytes and {=usize} nodes", bytes, nodes);
        }
        Entry::Started(bytes) => defmt::info!("started a job of {=usize} bytes", bytes),
        Entry::Finished(status) => {
            let peak = layout::stack_peak_bytes();
            defmt::info!("finished with status {=u8}; stack peak {=u32} bytes", status, peak);
        }
        Entry::Failed(Fault::Cancelled) => defmt::info!("the host cancelled the job"),
        Entry::Failed(fault) => defmt::warn!("{}", defmt::Display2Format(fault)),
        Entry::Abandoned => defmt::warn!("gave up a job: its host went away"),
    }
}

struct Line {
    encoder: defmt::Encoder,
    send: fn(u8),
}

static LINE: Mutex<Cell<Option<Line>>> = Mutex::new(Cell::new(None));

/// Takes the line out while `write` uses it. Interrupts stay on, because the link's UART would
/// lose bytes in the time that a line of the log takes.
fn with_line(write: impl FnOnce(&mut defmt::Encoder, &dyn Fn(&[u8]))) {
    if let Some(mut line) = interrupt::free(|cs| LINE.borrow(cs).take()) {
        let send = line.send;
        write(&mut line.encoder, &|bytes| bytes.iter().copied().for_each(send));
        put_back(line);
    }
}

fn put_back(line: Line) {
    interrupt::free(|cs| LINE.borrow(cs).set(Some(line)));
}

#[defmt::global_logger]
struct Logger;

// SAFETY: no interrupt handler logs, and `with_line` never shares the encoder. The worst that a
// panic in the middle of a line can do is garble that line.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_line(|encoder, send| encoder.start_frame(send));
    }

    unsafe fn write(bytes: &[u8]) {
        with_line(|encoder, send| encoder.write(bytes, send));
    }

    unsafe fn release() {
        with_line(|encoder, send| encoder.end_frame(send));
    }

    unsafe fn flush() {}
}
