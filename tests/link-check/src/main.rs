//! Links the core into a bare-metal program that has no allocator. If the core or one of its
//! dependencies pulls in `alloc`, the compiler refuses to build this.

#![no_std]
#![no_main]

use core::hint::black_box;

#[unsafe(no_mangle)]
extern "C" fn _start() -> bool {
    testsift_core::json::Reader::new(black_box(b"[]")).skip().is_ok()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
