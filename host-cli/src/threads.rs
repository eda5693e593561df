//! The threads that the core may spread its work over.

use std::io;
use std::sync::LazyLock;
use std::thread::{self, Scope, ScopedJoinHandle};

use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

static SPARE_PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(0, |count| count.get() - 1));

/// See [`Threads`](testsift_core::storage::Threads).
pub(crate) fn lend(helpers: usize, help: &(dyn Fn() + Sync), own: &mut dyn FnMut()) {
    thread::scope(|scope| {
        for _ in (0..helpers).take_while(|&started| started < *SPARE_PROCESSORS) {
            // The work of a thread that cannot start falls to the others.
            let _ = start(scope, help);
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
        let helper = start(scope, &other);
        let first = own();
        match helper.map(ScopedJoinHandle::join) {
            Ok(second) => (first, second.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(_) => (first, other()),
        }
    })
}

/// Starts `work` on another processor. In a virtual machine, Linux often queues a new thread behind
/// its parent until the next tick, which can be a fifth of a whole selection.
fn start<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> io::Result<ScopedJoinHandle<'s, T>> {
    let busy = sched_getcpu();
    let handle = thread::Builder::new().spawn_scoped(scope, move || {
        let _ = leave(busy);
        work()
    });
    thread::yield_now();
    handle
}

/// Moves this thread off `processor`, and leaves it free to return.
fn leave(processor: usize) -> io::Result<()> {
    if sched_getcpu() == processor {
        let allowed = sched_getaffinity(None)?;
        let mut others = allowed;
        others.unset(processor);
        sched_setaffinity(None, &others)?;
        sched_setaffinity(None, &allowed)?;
    }
    Ok(())
}
