//! What CMake reads while it configures. It does not say what each input produced, so a change to
//! any of them can affect any test.

use super::Connector;
use super::script_reads::Scripts;
use crate::cmake::listing::Listing;
use crate::cmake::paths::{Mark, PathId, Zone, join};
use crate::cmake::problem::{Problem, Result};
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
        let mut scripts = Scripts::new(&mut arena)?;
        for input in build.lists.paths(build.configure_inputs) {
            let real = self.paths.real(input)?;
            for file in [input, real] {
                if self.paths[file].zone() == Zone::Source
                    && let Some(node) = self.node(file)?
                {
                    self.graph.mark(node, Flags::EXPLAINS);
                    self.graph.gap(GapKind::ConfigureInput, node, "")?;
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

        let mut is_outdated = false;
        let source_root = self.paths.name(self.paths.source_root);
        scripts.reads(&source_root, &mut |pattern| {
            let node = self.graph.variant(Kind::Pattern, pattern, b"configure")?;
            self.graph.mark(node, Flags::EXPLAINS | Flags::UNLESS_DECLARED);
            self.graph.gap(GapKind::ConfigureRead, node, "")?;
            is_outdated |= self.has_newer_match(pattern, arena.scratch())?;
            Ok(())
        })?;
        if is_outdated && self.looks_for_outdated() {
            listing.nodes.iter().for_each(|&test| self.graph.mark(test, Flags::OUTDATED));
        }
        // A script can also read a file in ways that cannot be seen here, such as through a glob.
        let mut unseen = (0..self.changed.len()).filter(|&index| {
            let path = self.changed[index];
            self.changed_ns(path) > build.configured_ns
                && !self.paths[path].is(Mark::Compiled)
                && !self.is_ignored(path)
        });
        if unseen.next().is_some() || is_outdated {
            (self.findings)(Finding::Reconfigure);
        }
        Ok(())
    }

    /// Whether a file that `pattern` covers has changed since CMake read it.
    fn has_newer_match(&mut self, pattern: &[u8], arena: Arena<'_>) -> Result<bool, Full> {
        if self.evidence.scrutiny != Scrutiny::Thorough {
            return Ok(false);
        }
        let mut found = false;
        let mut check = |this: &mut Self, file: PathId| {
            let is_read = glob::covers(pattern, &this.paths.name(file)) && !this.is_written(file);
            found |= is_read && this.changed_ns(file) > this.build.configured_ns;
            Ok(())
        };
        (0..self.changed.len()).try_for_each(|index| check(self, self.changed[index]))?;
        // Look below the part of the pattern that has no wildcard.
        let literal = pattern
            .iter()
            .position(|&b| glob::is_special(b))
            .map_or(pattern, |at| path::parent(&pattern[..=at]));
        if literal.len() > 1 {
            let top = self.paths.exact(&join(self.evidence.project_root, &literal[1..])?)?;
            match self.paths.probe(top).is(Mark::Directory) {
                true => self.walk(top, Entry::File, None, arena, &mut check)?,
                false => check(self, top)?,
            }
        }
        Ok(found)
    }
}

/// CMake's own modules read only the toolchain, even where CMake is installed inside the project.
fn is_cmake_module(name: &[u8]) -> bool {
    path::ancestors(name).any(|directory| {
        path::file_name(directory) == b"Modules"
            && path::file_name(path::parent(directory)).starts_with(b"cmake-")
    })
}
