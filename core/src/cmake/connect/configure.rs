//! What CMake reads while it configures. It does not say what each input produced, so a change to
//! any of them can affect any test.

use super::Connector;
use super::freshness::Newest;
use super::script_reads::{Access, Scripts};
use crate::cmake::listing::Listing;
use crate::cmake::paths::{Mark, PathId, Zone, join};
use crate::cmake::problem::{Problem, Result};
use crate::cmake::read::concat;
use crate::cmake::{Finding, Scrutiny};
use crate::files::Entry;
use crate::graph::{Flags, Kind};
use crate::ledger::GapKind;
use crate::profile::Full;
use crate::storage::Arena;
use crate::{glob, path};

impl Connector<'_, '_, '_, '_> {
    pub(super) fn connect_configure(
        &mut self,
        listing: &Listing<'_>,
        mut arena: Arena<'_>,
    ) -> Result<()> {
        let build = self.build;
        let (mut scripts, mut is_outdated) = (Scripts::new(&mut arena)?, false);
        for input in build.lists.paths(build.configure_inputs) {
            let real = self.paths.real(input)?;
            for file in [input, real] {
                if self.paths[file].zone() == Zone::Source
                    && let Some(node) = self.node(file)?
                {
                    self.graph.mark(node, Flags::EXPLAINS);
                    self.graph.gap(GapKind::ConfigureInput, node, "")?;
                    // It may have been moved into place with an old time.
                    is_outdated |= self.paths[file].is(Mark::Changed)
                        && self.changed_ns(file) > build.configured_ns;
                }
            }
            let name = self.paths.name(input);
            let is_script =
                path::file_name(&name) == b"CMakeLists.txt" || path::extension(&name) == b"cmake";
            if is_script && self.paths[input].zone() == Zone::Source && !is_cmake_module(&name) {
                match self.paths.load(input, &mut arena.scratch()) {
                    Ok(text) => scripts.add(&name, text)?,
                    Err(Problem::Full(full)) => return Err(full.into()),
                    Err(_) => {}
                }
            }
        }
        scripts.written_names(|name| self.configured_names.intern(name).map(drop))?;

        let source_root = self.paths.name(self.paths.source_root);
        scripts.reads(&source_root, |access, pattern| {
            let (variant, flags): (&[u8], _) = match access {
                Access::Content => (b"configure", Flags::EXPLAINS | Flags::UNLESS_DECLARED),
                // What the build names one by one, it has already got from the glob.
                Access::Glob => (b"glob", Flags::UNLESS_EXPLAINED),
                // Changes below a directory leave it there.
                Access::Existence if self.named_directory(from_root(pattern))?.is_some() => {
                    return Ok(());
                }
                Access::Existence => {
                    (b"exists", Flags::UNLESS_BUILD_INPUT | Flags::UNLESS_DECLARED)
                }
            };
            let node = self.graph.variant(Kind::Pattern, pattern, variant)?;
            self.graph.mark(node, flags);
            self.graph.gap(GapKind::ConfigureRead, node, "")?;
            match access {
                Access::Content => is_outdated |= self.has_newer_match(pattern, arena.scratch())?,
                _ if self.sought.contains(&node) => {}
                _ => _ = self.sought.push(node)?,
            }
            Ok(())
        })?;
        if is_outdated {
            self.report_unconfigured(listing);
        }
        // A script can also read a file in ways that cannot be seen here.
        let mut unseen = (0..self.changed.len()).filter(|&index| {
            let path = self.changed[index];
            self.changed_ns(path) > build.configured_ns
                && !self.paths[path].is(Mark::Compiled)
                && !self.is_ignored(path)
        });
        if unseen.next().is_some() {
            (self.findings)(Finding::Reconfigure);
        }
        Ok(())
    }

    fn report_unconfigured(&mut self, listing: &Listing<'_>) {
        (self.findings)(Finding::Reconfigure);
        if self.looks_for_outdated() {
            listing.nodes.iter().for_each(|&test| self.graph.mark(test, Flags::OUTDATED));
        }
    }

    /// Checks for files that have come or gone since a script looked for them. Call it once all
    /// that the build and the tests name is known.
    pub(super) fn check_sought_files(
        &mut self,
        listing: &Listing<'_>,
        mut arena: Arena<'_>,
    ) -> Result<(), Full> {
        let (mut is_outdated, mut unnoticed) = (false, Newest::default());
        for index in (0..self.sought.len()).filter(|_| self.evidence.scrutiny != Scrutiny::Assumed)
        {
            let node = self.sought[index];
            let pattern = concat(&[self.graph.name(node)]);
            let is_glob = self.graph.flags[node.index()].has(Flags::UNLESS_EXPLAINED);
            let known = if is_glob { Flags::EXPLAINS } else { Flags::COMPILED };
            if self.is_in_unchanged_directory(&pattern)? {
                continue;
            }
            self.each_candidate(&pattern, arena.scratch(), |this, file| {
                let node = this.paths[file].node.some();
                let is_known = node.is_some_and(|node| this.graph.flags[node.index()].has(known));
                if !is_known
                    && glob::matches_path(&pattern[1..], &this.paths.name(file))
                    && this.may_have_come_or_gone(file)?
                {
                    is_outdated = true;
                    // A changed file sets off the pattern's own gap.
                    if !this.paths[file].is(Mark::Changed) {
                        unnoticed.offer(this.paths, file);
                    }
                }
                Ok(())
            })?;
        }
        if is_outdated {
            self.report_unconfigured(listing);
        }
        match unnoticed.path().filter(|_| self.evidence.scrutiny != Scrutiny::Built) {
            Some(file) => {
                let problem = Problem::Unconfigured(file).shown(self.paths);
                self.graph.global_gap(GapKind::NoBuildGraph, problem)
            }
            None => Ok(()),
        }
    }

    /// Whether `pattern` matches in one directory only, which is as CMake saw it.
    fn is_in_unchanged_directory(&mut self, pattern: &[u8]) -> Result<bool, Full> {
        let time =
            self.named_directory(path::parent(pattern))?.and_then(|it| self.paths.modified(it));
        Ok(time.is_some_and(|time| time <= self.build.configured_ns))
    }

    /// Whether both `file` and its directory have changed since CMake configured.
    fn may_have_come_or_gone(&mut self, file: PathId) -> Result<bool, Full> {
        let configured_ns = self.build.configured_ns;
        let directory = self.paths.parent(file)?;
        Ok(directory.and_then(|directory| self.paths.modified(directory)) > Some(configured_ns)
            && self.changed_ns(file) > configured_ns
            && self.paths[file].zone() == Zone::Source
            && !self.is_written(file)
            && !self.is_ignored(file))
    }

    /// Whether a file that `pattern` covers has changed since CMake read it.
    fn has_newer_match(&mut self, pattern: &[u8], arena: Arena<'_>) -> Result<bool, Full> {
        let mut found = false;
        if self.evidence.scrutiny == Scrutiny::Thorough {
            self.each_candidate(pattern, arena, |this, file| {
                let is_read =
                    glob::covers(pattern, &this.paths.name(file)) && !this.is_written(file);
                found |= is_read && this.changed_ns(file) > this.build.configured_ns;
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// Calls `each` with the changed paths, and the files below the start of `pattern`.
    fn each_candidate(
        &mut self,
        pattern: &[u8],
        arena: Arena<'_>,
        mut each: impl FnMut(&mut Self, PathId) -> Result<(), Full>,
    ) -> Result<(), Full> {
        (0..self.changed.len()).try_for_each(|index| each(self, self.changed[index]))?;
        match self.literal_start(from_root(pattern))? {
            Some(top) if self.paths.probe(top).is(Mark::Directory) => {
                self.walk(top, Entry::File, None, arena, &mut each)
            }
            Some(file) => each(self, file),
            None => Ok(()),
        }
    }

    /// The part of `pattern` that has no wildcard, unless that is the project root.
    fn literal_start(&mut self, pattern: &[u8]) -> Result<Option<PathId>, Full> {
        let literal = pattern
            .iter()
            .position(|&b| glob::is_special(b))
            .map_or(pattern, |at| path::parent(&pattern[..=at]));
        match literal {
            [] | [_] => Ok(None),
            [_, inner @ ..] => {
                self.paths.exact(&join(self.evidence.project_root, inner)?).map(Some)
            }
        }
    }

    /// The directory that `pattern` spells out, if it does.
    fn named_directory(&mut self, pattern: &[u8]) -> Result<Option<PathId>, Full> {
        let whole = self.literal_start(pattern)?;
        let whole = whole.filter(|_| !pattern.iter().copied().any(glob::is_special));
        Ok(whole.filter(|&path| self.paths.probe(path).is(Mark::Directory)))
    }
}

/// Where a pattern may start anywhere, the root is the likeliest place.
fn from_root(pattern: &[u8]) -> &[u8] {
    pattern.strip_prefix(b"/**").unwrap_or(pattern)
}

/// CMake's own modules read only the toolchain, even where CMake is installed inside the project.
fn is_cmake_module(name: &[u8]) -> bool {
    path::ancestors(name).any(|directory| {
        path::file_name(directory) == b"Modules"
            && path::file_name(path::parent(directory)).starts_with(b"cmake-")
    })
}
