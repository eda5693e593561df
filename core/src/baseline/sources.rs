//! The source tree as a baseline sees it: a digest of each file, with no help from git.

use super::{Baseline, Batch, Topic, record, walk};
use crate::files::Entry;
use crate::fingerprint::{RandomAccess, Roots};
use crate::path::{self, PathBuf};
use crate::profile::Full;
use crate::sink::Sink;
use crate::storage::Arena;

/// Patterns of names that belong to a version control system, to a cache or to us.
const SKIPPED: [&[u8]; 7] =
    [b".git", b".hg", b".svn", b".jj", b"__pycache__", b"node_modules", b"testsift-receipt*.json"];

/// Files that mark their directory as a cache or an environment.
const MARKERS: [&[u8]; 2] = [b"CACHEDIR.TAG", b"pyvenv.cfg"];

/// Where the sources are. Paths are absolute and free of links.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// What names are relative to.
    pub project_root: &'a [u8],
    /// The project root or a directory above it. Everything below it is digested.
    pub repository_root: &'a [u8],
    /// Files that the command itself reads or writes.
    pub own_files: &'a [&'a [u8]],
}

impl Sources<'_> {
    /// Writes a record for each source file.
    pub fn record(
        &self,
        files: &dyn RandomAccess,
        mut arena: Arena<'_>,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let roots = Roots::new(self.repository_root, self.repository_root);
        let mut batch = Batch::new(&mut arena, usize::MAX, usize::MAX)?;
        walk(files, self.repository_root, arena.scratch(), |path, entry| {
            let counts = !self.is_by_product(files, path, entry);
            if counts && entry != Entry::Directory {
                batch.add(path, entry)?;
            }
            Ok(counts)
        })?;
        batch.digest_beside(files, roots, arena.scratch(), |_| {})?;
        for (path, print) in batch.prints() {
            if let Some(name) = PathBuf::relative(self.project_root, path) {
                record(sink, Topic::Source, &[&name], print);
            }
        }
        Ok(())
    }

    fn is_by_product(&self, files: &dyn RandomAccess, path: &[u8], entry: Entry) -> bool {
        if path::strip_dir(self.project_root, path).is_some() {
            return false;
        }
        let holds =
            |name| PathBuf::join(path, name).is_some_and(|file| files.stat(&file).is_some());
        SKIPPED.iter().any(|name| crate::glob::matches_name(name, path::file_name(path)))
            || self.own_files.contains(&path)
            || entry == Entry::Directory
                && (MARKERS.into_iter().any(holds)
                    || holds(b"CMakeCache.txt") && !holds(b"CMakeLists.txt"))
    }
}

/// Calls `each` with every source that differs between two baselines, or is in only one.
pub fn changed_sources(earlier: &Baseline<'_>, now: &Baseline<'_>, mut each: impl FnMut(&[u8])) {
    let mut before = earlier.about(Topic::Source).peekable();
    for (name, print) in now.about(Topic::Source) {
        while let Some((gone, _)) = before.next_if(|(old, _)| *old < name) {
            each(gone);
        }
        if before.next_if(|(old, _)| *old == name) != Some((name, print)) {
            each(name);
        }
    }
    before.for_each(|(gone, _)| each(gone));
}
