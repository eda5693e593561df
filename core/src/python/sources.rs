//! Scans every source of the tree once, and keeps the references that can concern the project.

use bytemuck::{Pod, Zeroable};

use super::Read;
use super::scan::{self, Place, Reference, Summary, Use};
use super::tree::{EntryId, Is, Tree};
use crate::diag::Position;
use crate::files::ReadError;
use crate::profile::{self, Full};
use crate::storage::{Arena, Interner, Mutex, Table};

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
    /// A bit for each of [`FACTS`].
    facts: u32,
}

/// A fact about a file, and whether its summary states it.
type Fact = (Is, fn(&Summary) -> bool);

const FACTS: [Fact; 7] = [
    (Is::DefinesAll, |summary| summary.defines_all),
    (Is::Script, |summary| summary.is_script),
    (Is::Lister, |summary| summary.lists_directories),
    (Is::SessionHook, |summary| summary.has_session_hook),
    (Is::Collector, |summary| summary.has_collector),
    (Is::ComputesIgnores, |summary| summary.computes_ignores),
    (Is::PathEditor, |summary| summary.edits_path),
];

impl<'m> Sources<'m> {
    pub(super) fn scan(
        tree: &mut Tree<'_>,
        read: &Read<'_>,
        arena: &mut Arena<'m>,
    ) -> Result<Self, Full> {
        let sources = Mutex::new(Sources {
            distinct: Interner::new(arena, profile::PYTHON_NAMES, profile::PYTHON_NAME_BYTES)?,
            references: arena.table(profile::PYTHON_REFERENCES)?,
            files: arena.filled(tree.len(), Scanned::zeroed())?,
        });
        let is_source = |&file: &EntryId| {
            (tree.is(file, Is::Module) || tree.is(file, Is::Doctest)) && !tree.is(file, Is::Gone)
        };
        let failure = Mutex::new(Ok(()));
        arena.share(tree.entries().filter(is_source), tree.len(), |file, arena| {
            if let Err(full) = scan_file(&sources, tree, file, read, arena) {
                *failure.lock() = Err(full);
            }
        });
        failure.into_inner()?;
        let sources = sources.into_inner();
        tree.entries().for_each(|file| sources.note(tree, file));
        Ok(sources)
    }

    fn note(&self, tree: &mut Tree<'_>, file: EntryId) {
        let stated = |&(bit, _): &(usize, _)| self.files[file.index()].facts >> bit & 1 == 1;
        FACTS.iter().enumerate().filter(stated).for_each(|(_, fact)| tree.set(file, fact.0));
        if !tree.is(file, Is::PathEditor) {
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

fn scan_file(
    sources: &Mutex<Sources<'_>>,
    tree: &Tree<'_>,
    file: EntryId,
    read: &Read<'_>,
    mut arena: Arena<'_>,
) -> Result<(), Full> {
    let mut scanned = Scanned::zeroed();
    let reason = |text: &str| sources.lock().distinct.intern(text.as_bytes());
    let text = match arena.keep(|buffer| read(tree.path(file), buffer)) {
        Ok(text) => text,
        Err(ReadError::TooLarge(bytes)) => return Err(arena.full(bytes)),
        Err(_) => {
            scanned.unbounded[0] = [1, reason("it cannot be read")?];
            sources.lock().files[file.index()] = scanned;
            return Ok(());
        }
    };
    let mut found = arena.table_of(profile::PYTHON_REFERENCES, arena.remaining() / 5)?;
    let mut kept = Ok(());
    let scanner = if tree.is(file, Is::Module) { scan::module } else { scan::document };
    let summary = scanner(text, &mut |reference| {
        if kept.is_ok() && (reference.place != Place::Example || tree.is(file, Is::Doctest)) {
            let head = [reference.kind as u8, reference.place as u8, reference.level];
            kept = each_own_name(tree, reference, |name| {
                found.push(sources.lock().distinct.intern_joined(&[&head, name])?).map(drop)
            });
        }
    });
    kept?;
    for (slot, found) in [summary.unbounded, summary.unbounded_example].into_iter().enumerate() {
        if let Some((offset, why)) = found {
            scanned.unbounded[slot] = [Position::of(text, offset).line as u32, reason(why)?];
        }
    }
    scanned.facts = (0..).zip(FACTS).map(|(bit, fact)| u32::from(fact.1(&summary)) << bit).sum();

    let sources = &mut *sources.lock();
    let start = sources.references.len() as u32;
    sources.references.extend(&found)?;
    scanned.references = [start, sources.references.len() as u32];
    sources.files[file.index()] = scanned;
    Ok(())
}

/// Calls `each` with the names in `reference` that can concern the project.
fn each_own_name(
    tree: &Tree<'_>,
    reference: Reference<'_>,
    mut each: impl FnMut(&[u8]) -> Result<(), Full>,
) -> Result<(), Full> {
    if reference.kind != Use::Literal {
        // Most strings that could be a module's name are not.
        let top = reference.name.split(|&byte| byte == b'.').next().unwrap_or_default();
        let is_guess = reference.kind == Use::Import && reference.place == Place::String;
        if is_guess && reference.level == 0 && tree.namesakes(top).next().is_none() {
            return Ok(());
        }
        return each(reference.name);
    }
    // A path may hold spaces, and a command line holds several paths.
    let is_separator = |byte: &u8| matches!(byte, b' ' | b'=' | b':');
    let words = reference.name.split(is_separator).filter(|word| *word != reference.name);
    let names = core::iter::once(reference.name).chain(words).flat_map(named_parts).flatten();
    names.filter(|name| tree.first_named(name, "").is_some()).try_for_each(each)
}

/// The last part of a path, and the directory before its first wildcard or blank, if it has one.
fn named_parts(path: &[u8]) -> [Option<&[u8]>; 2] {
    let parts = path.split(|byte| matches!(byte, b'/' | b'\\')).filter(|part| !part.is_empty());
    let is_fixed =
        |part: &&[u8]| !part.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'%'));
    let last = parts.clone().next_back();
    [last, parts.take_while(is_fixed).last().filter(|&fixed| Some(fixed) != last)]
}
