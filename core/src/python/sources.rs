//! Scans every source of the tree once, and keeps the references that can concern the project.

use bytemuck::{Pod, Zeroable};

use super::Read;
use super::scan::{self, Place, Reference, Summary, Use};
use super::tree::{EntryId, Is, Tree};
use crate::diag::Position;
use crate::files::ReadError;
use crate::profile::{self, Full};
use crate::storage::{Arena, Interner, Table};

pub(super) struct Sources<'m> {
    /// Each distinct reference, as its kind, its place, its level and its name.
    distinct: Interner<'m>,
    references: Table<'m, u32>,
    files: &'m mut [Scanned],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scanned {
    references: [u32; 2],
    /// For the code and for the examples: the line that loads unknown code, or 0, and the reason.
    unbounded: [[u32; 2]; 2],
}

impl<'m> Sources<'m> {
    pub(super) fn scan(
        tree: &mut Tree<'_>,
        read: &mut Read<'_>,
        arena: &mut Arena<'m>,
    ) -> Result<Self, Full> {
        let mut sources = Sources {
            distinct: Interner::new(arena, profile::PYTHON_NAMES, profile::PYTHON_NAME_BYTES)?,
            references: arena.table(profile::PYTHON_REFERENCES)?,
            files: arena.filled(tree.len(), Scanned::zeroed())?,
        };
        for file in tree.entries() {
            let is_source = tree.is(file, Is::Module) || tree.is(file, Is::Doctest);
            if !is_source || tree.is(file, Is::Gone) {
                continue;
            }
            let mut scratch = arena.scratch();
            match scratch.keep(|buffer| read(tree.path(file), buffer)) {
                Ok(text) => sources.scan_file(tree, file, text)?,
                Err(ReadError::TooLarge(bytes)) => return Err(scratch.full(bytes)),
                Err(_) => {
                    let reason = sources.distinct.intern(b"it cannot be read")?;
                    sources.files[file.index()].unbounded[0] = [1, reason];
                }
            }
        }
        Ok(sources)
    }

    fn scan_file(&mut self, tree: &mut Tree<'_>, file: EntryId, text: &[u8]) -> Result<(), Full> {
        let start = self.references.len() as u32;
        let mut kept = Ok(());
        let mut keep = |reference: Reference<'_>| {
            if reference.place != Place::Example || tree.is(file, Is::Doctest) {
                kept = kept.and_then(|()| self.keep(tree, reference));
            }
        };
        let scanner = if tree.is(file, Is::Module) { scan::module } else { scan::document };
        let summary = scanner(text, &mut keep);
        kept?;
        self.files[file.index()].references = [start, self.references.len() as u32];
        for (slot, found) in [summary.unbounded, summary.unbounded_example].into_iter().enumerate()
        {
            if let Some((offset, reason)) = found {
                let line = Position::of(text, offset).line as u32;
                let reason = self.distinct.intern(reason.as_bytes())?;
                self.files[file.index()].unbounded[slot] = [line, reason];
            }
        }
        self.note(tree, file, &summary);
        Ok(())
    }

    fn keep(&mut self, tree: &Tree<'_>, reference: Reference<'_>) -> Result<(), Full> {
        let mut push = |name: &[u8]| {
            let head = [reference.kind as u8, reference.place as u8, reference.level];
            self.references.push(self.distinct.intern_joined(&[&head, name])?).map(drop)
        };
        if reference.kind != Use::Literal {
            // Most strings that could be a module's name are not.
            let top = reference.name.split(|&byte| byte == b'.').next().unwrap_or_default();
            let is_guess = reference.kind == Use::Import && reference.place == Place::String;
            if is_guess && reference.level == 0 && tree.namesakes(top).next().is_none() {
                return Ok(());
            }
            return push(reference.name);
        }
        // A path may hold spaces, and a command line holds several paths.
        let is_separator = |byte: &u8| b" =:".contains(byte);
        let words = reference.name.split(is_separator).filter(|word| *word != reference.name);
        let names = core::iter::once(reference.name).chain(words).flat_map(named_parts).flatten();
        names.filter(|name| tree.first_named(name, "").is_some()).try_for_each(push)
    }

    fn note(&self, tree: &mut Tree<'_>, file: EntryId, summary: &Summary) {
        let facts = [
            (summary.defines_all, Is::DefinesAll),
            (summary.is_script, Is::Script),
            (summary.lists_directories, Is::Lister),
            (summary.has_session_hook, Is::SessionHook),
            (summary.has_collector, Is::Collector),
            (summary.computes_ignores, Is::ComputesIgnores),
        ];
        facts.into_iter().filter(|fact| fact.0).for_each(|(_, fact)| tree.set(file, fact));
        if !summary.edits_path {
            return;
        }
        // What it adds is worked out from its own path, or spelt in one of its strings.
        let mut above = tree.parent(file);
        while let Some(directory) = above {
            tree.set(directory, Is::PossibleRoot);
            above = tree.parent(directory);
        }
        for literal in self.references(file).filter(|found| found.kind == Use::Literal) {
            let mut named = tree.first_named(literal.name, "");
            while let Some(entry) = named {
                tree.set(entry, Is::PossibleRoot);
                named = tree.next_namesake(entry);
            }
        }
    }

    pub(super) fn references(&self, file: EntryId) -> impl Iterator<Item = Reference<'_>> {
        let [start, end] = self.files[file.index()].references;
        self.references[start as usize..end as usize].iter().map(|&id| {
            let (head, name) = self.distinct.get(id).split_at(3);
            let place = [Place::Statement, Place::String, Place::Example][usize::from(head[1])];
            Reference { kind: Use::ALL[usize::from(head[0])], place, level: head[2], name }
        })
    }

    /// The first line of `file` that loads unknown code at `place`, and how it does.
    pub(super) fn unbounded(&self, file: EntryId, place: Place) -> Option<(u32, &str)> {
        let [line, reason] =
            self.files[file.index()].unbounded[usize::from(place == Place::Example)];
        (line > 0).then(|| (line, str::from_utf8(self.distinct.get(reason)).unwrap_or_default()))
    }
}

/// The last part of a path, and the directory before its first wildcard or blank, if it has one.
fn named_parts(path: &[u8]) -> [Option<&[u8]>; 2] {
    let parts = path.split(|byte| b"/\\".contains(byte)).filter(|part| !part.is_empty());
    let is_fixed = |part: &&[u8]| !part.iter().any(|byte| b"*?[{%".contains(byte));
    let last = parts.clone().next_back();
    [last, parts.take_while(is_fixed).last().filter(|&fixed| Some(fixed) != last)]
}
