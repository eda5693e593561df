//! The block of memory that the core works in.

use memmap2::{MmapMut, MmapOptions};
use testsift_core::profile::Profile;
use testsift_core::storage::Arena;

use crate::error::{Error, Result, exit};

/// Address space for one profile. Only the pages that the core touches become resident.
pub(crate) struct Memory {
    block: MmapMut,
    profile: Profile,
}

impl Memory {
    pub(crate) fn new(profile: Profile) -> Result<Self> {
        let bytes = profile.memory_bytes();
        let block =
            MmapOptions::new().len(bytes).no_reserve_swap().map_anon().map_err(|error| {
                let message =
                    format!("cannot reserve {} MiB of address space: {error}", bytes >> 20);
                Error::new(exit::INTERNAL, message)
                    .hint("raise `ulimit -v`, or use --profile appliance")
            })?;
        // With huge pages, the first entry of every table would cost 2 MiB.
        #[cfg(target_os = "linux")]
        let _ = block.advise(memmap2::Advice::NoHugePage);
        Ok(Memory { block, profile })
    }

    pub(crate) fn arena(&mut self) -> Arena<'_> {
        let arena = Arena::new(&mut self.block, self.profile);
        // The smaller profiles show what a board would do.
        if self.profile == Profile::Host { arena.with_threads(crate::threads::lend) } else { arena }
    }
}
