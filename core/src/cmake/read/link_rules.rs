//! Spells out the command of each of Ninja's link steps, for a comparison with a baseline.

use crate::format::ninja::{Bindings, Build, Role, Text};
use crate::format::shell::Word;
use crate::profile::{self, Full};
use crate::sink::Sink;
use crate::storage::{Arena, Interner, Table};

/// The rules that link, as they were written.
pub(super) struct LinkRules<'m> {
    names: Interner<'m>,
    /// Where each rule's command starts, where its response file's content starts, and their end.
    bounds: Table<'m, [usize; 3]>,
    text: Table<'m, u8>,
}

impl<'m> LinkRules<'m> {
    pub(super) fn new(arena: &mut Arena<'m>) -> Result<Self, Full> {
        Ok(LinkRules {
            names: Interner::new(arena, profile::BUILD_TARGETS, profile::BUILD_TEXT_BYTES)?,
            bounds: arena.table(profile::BUILD_TARGETS)?,
            text: arena.table(profile::BUILD_TEXT_BYTES)?,
        })
    }

    /// Keeps the rule if it is one that links.
    pub(super) fn add(&mut self, name: &[u8], bindings: Bindings<'_>) -> Result<(), Full> {
        let links = memchr::memmem::find(name, b"_LINKER_").is_some();
        if links && self.names.intern(name)? as usize == self.bounds.len() {
            let mut bounds = [self.text.len(); 3];
            for (end, key) in
                bounds[1..].iter_mut().zip([b"command".as_slice(), b"rspfile_content"])
            {
                self.text.extend(bound(bindings, key).0)?;
                *end = self.text.len();
            }
            self.bounds.push(bounds)?;
        }
        Ok(())
    }

    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.names.find(name).is_some()
    }

    /// Writes the command of `build`, with a response file's content in its place, and without
    /// the project's own commands before and after it.
    pub(super) fn write_command(&self, build: &Build<'_>, sink: &mut dyn Sink) {
        let Some(rule) = self.names.find(build.rule) else { return };
        let [start, middle, end] = self.bounds[rule as usize];
        let variable = |name: &[u8], sink: &mut dyn Sink| match name {
            b"PRE_LINK" | b"POST_BUILD" => sink.put(b":"),
            b"in" | b"in_newline" => write_inputs(build, sink),
            _ => bound(build.bindings, name).expand(|_| b"", sink),
        };
        let command = &self.text[start..middle];
        match memchr::memmem::find(command, b"@$RSP_FILE") {
            Some(at) => {
                let parts = [&command[..at], &self.text[middle..end], &command[at + 10..]];
                parts.into_iter().for_each(|part| Text(part).expand_with(variable, sink));
            }
            None => Text(command).expand_with(variable, sink),
        }
    }
}

fn bound<'a>(mut bindings: Bindings<'a>, name: &[u8]) -> Text<'a> {
    bindings.find(|(key, _)| *key == name).map_or(Text(b""), |(_, value)| value)
}

/// Writes the explicit inputs as shell words.
fn write_inputs(build: &Build<'_>, sink: &mut dyn Sink) {
    let mut buffer = Word::new();
    for (_, path) in build.inputs.filter(|(role, _)| *role == Role::Explicit) {
        sink.put(b" '");
        for part in path.expanded(|_| b"", &mut buffer).split_inclusive(|&b| b == b'\'') {
            sink.put(part);
            sink.put(if part.ends_with(b"'") { b"\\''" } else { b"" });
        }
        sink.put(b"' ");
    }
}
