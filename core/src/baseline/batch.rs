//! Digests many files at once, on several threads.

use bytemuck::{Pod, Zeroable};

use super::file_print;
use crate::files::Entry;
use crate::fingerprint::{Print, RandomAccess, Roots};
use crate::profile::{self, Full};
use crate::storage::{Arena, Mutex, Table};

/// Files that wait for their [`file_print`].
pub(crate) struct Batch<'m> {
    paths: Table<'m, u8>,
    items: Table<'m, Item>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Item {
    path: [u32; 2],
    print: Print,
    is_link: u16,
    has_print: u16,
}

impl<'m> Batch<'m> {
    pub(crate) fn new(arena: &mut Arena<'m>) -> Result<Self, Full> {
        let paths = arena.table(profile::BUILD_PATH_BYTES)?;
        Ok(Batch { paths, items: arena.table(profile::BUILD_PATHS)? })
    }

    pub(crate) fn add(&mut self, path: &[u8], entry: Entry) -> Result<(), Full> {
        let start = self.paths.len() as u32;
        self.paths.extend(path)?;
        let (path, is_link) = ([start, self.paths.len() as u32], (entry == Entry::Link).into());
        self.items.push(Item { path, is_link, ..Item::zeroed() }).map(drop)
    }

    /// The path and the digest of each file that has one, in the order they were added.
    pub(crate) fn digest(
        &mut self,
        files: &dyn RandomAccess,
        roots: Roots<'_>,
        mut arena: Arena<'_>,
    ) -> Result<impl Iterator<Item = (&[u8], &Print)> + use<'_, 'm>, Full> {
        let (paths, count, result) = (&*self.paths, self.items.len(), Mutex::new(Ok(())));
        let path = move |item: &Item| &paths[item.path[0] as usize..item.path[1] as usize];
        arena.share(self.items.iter_mut(), count, |item, arena| {
            let entry = if item.is_link == 1 { Entry::Link } else { Entry::File };
            match file_print(files, path(item), entry, roots, arena) {
                Ok(Some(print)) => (item.print, item.has_print) = (print, 1),
                Ok(None) => {}
                Err(full) => *result.lock() = Err(full),
            }
        });
        result.into_inner()?;
        let digested = self.items.iter().filter(|item| item.has_print == 1);
        Ok(digested.map(move |item| (path(item), &item.print)))
    }
}
