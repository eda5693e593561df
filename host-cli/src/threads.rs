//! The threads that the core may spread its work over.

use std::sync::LazyLock;
use std::thread;

static SPARE_PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(0, |count| count.get() - 1));

/// See [`Threads`](testsift_core::storage::Threads).
pub(crate) fn lend(helpers: usize, help: &(dyn Fn() + Sync), own: &mut dyn FnMut()) {
    thread::scope(|scope| {
        for _ in (0..helpers).take_while(|&started| started < *SPARE_PROCESSORS) {
            // The work of a thread that cannot start falls to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, help);
        }
        own();
    });
}

/// Calls both, at the same time if a thread can be had.
pub(crate) fn both<A, B: Send>(own: impl FnOnce() -> A, other: impl Fn() -> B + Sync) -> (A, B) {
    // The C library reserves a large heap for each thread, or else spends a page on each allocation.
    if crate::memory::address_space_cap().is_some() {
        return (own(), other());
    }
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &other);
        let first = own();
        match helper.map(thread::ScopedJoinHandle::join) {
            Ok(second) => (first, second.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(_) => (first, other()),
        }
    })
}
