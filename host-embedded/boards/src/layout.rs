//! What the linker script knows: where the stack and the snapshot are, and the image's size.

use core::ops::Range;

/// The value of a symbol of the linker script.
macro_rules! symbol {
    ($name:ident) => {{
        unsafe extern "C" {
            static $name: u8;
        }
        (&raw const $name).expose_provenance()
    }};
}

const SNAPSHOT_BYTES: usize = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot")).len();

#[unsafe(link_section = ".snapshot")]
static SNAPSHOT: [u8; SNAPSHOT_BYTES] = *include_bytes!(concat!(env!("OUT_DIR"), "/snapshot"));

pub(crate) fn linked_snapshot() -> Option<&'static [u8]> {
    Some(SNAPSHOT.as_slice()).filter(|bytes| !bytes.is_empty())
}

pub(crate) fn flash_bytes() -> u32 {
    symbol!(_flash_bytes) as u32
}

pub(crate) fn ram_bytes() -> u32 {
    (symbol!(_ram_used_end) - stack().start) as u32
}

pub(crate) fn stack() -> Range<usize> {
    symbol!(_stack_end)..symbol!(_stack_start)
}

/// How far down the paint that start-up code put on the stack has been overwritten.
pub(crate) fn stack_peak_bytes() -> u32 {
    let painted = |&address: &usize| {
        // SAFETY: the address is an aligned word of the stack, and the search ends before it
        // reaches a frame in use.
        let word = unsafe { core::ptr::with_exposed_provenance::<u32>(address).read_volatile() };
        word == cortex_m_rt::STACK_PAINT_VALUE
    };
    (stack().len() - 4 * stack().step_by(4).take_while(painted).count()) as u32
}

/// A word of RAM that keeps its value through a reset.
pub(crate) fn last_words() -> *mut u32 {
    core::ptr::with_exposed_provenance_mut(symbol!(_last_words))
}
