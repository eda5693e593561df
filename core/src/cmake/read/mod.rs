//! Loads a build tree's evidence into a [`Build`].
//!
//! Whatever describes the build as a whole must be complete, or there is no build graph. The
//! records of single rules are left for later, where a broken one costs only its own rule.

mod makefiles;
mod ninja;
mod ninja_rules;
mod reply;

use super::Evidence;
use super::model::{Build, Rule, RuleId, Trait};
use super::paths::{PathId, Paths};
use super::problem::{Problem, Result};
use crate::format::make;
use crate::format::shell::Word;
use crate::profile::{self, Full};
use crate::storage::Arena;

struct Loader<'a, 'p, 'm> {
    evidence: &'a Evidence<'a>,
    paths: &'a mut Paths<'p>,
    build: Build<'m>,
}

pub(super) fn build<'m>(
    evidence: &Evidence<'_>,
    paths: &mut Paths<'_>,
    arena: &mut Arena<'m>,
) -> Result<Build<'m>> {
    let mut loader = Loader { evidence, paths, build: Build::new(arena)? };
    let reply = loader.read_reply(arena.scratch())?;
    let (manifest, all) = match reply.generator {
        reply::Generator::Ninja => loader.read_ninja(None, arena)?,
        reply::Generator::NinjaMultiConfig => {
            loader.read_ninja(Some(&reply.configuration), arena)?
        }
        reply::Generator::Makefiles => loader.read_makefiles(arena.scratch())?,
    };
    // A reply to a query for the codemodel alone lacks them, but the build files have them too.
    if loader.build.configure_inputs.some().is_none() {
        match loader.paths[manifest].rule.some() {
            Some(regenerate) => loader.build.configure_inputs = loader.build[regenerate].inputs,
            None => loader.read_makefile_depends(arena.scratch())?,
        }
    }
    loader.check_reply_is_current(manifest)?;
    loader.use_given_depfiles(arena.scratch())?;
    loader.mark_default_rules(all, arena.scratch())?;
    Ok(loader.build)
}

impl Loader<'_, '_, '_> {
    /// The path that a build file spells `text`.
    fn path(&mut self, text: &[u8]) -> Result<PathId, Full> {
        self.paths.recorded(self.paths.build_root, text)
    }

    /// Reads `file` and parses it with `parse`, whose errors are placed in that file.
    fn parse<T>(
        &mut self,
        file: PathId,
        mut arena: Arena<'_>,
        parse: impl FnOnce(&mut Self, &[u8], Arena<'_>) -> Result<T>,
    ) -> Result<T> {
        let text = self.paths.load(file, &mut arena)?;
        parse(self, text, arena).map_err(|problem| problem.in_file(file, text))
    }

    /// The rule that writes `output`, which is added if there is none.
    fn rule_for(&mut self, output: PathId) -> Result<RuleId, Full> {
        if self.paths[output].rule == RuleId::NONE {
            self.paths[output].rule = RuleId::at(self.build.rules.push(Rule::new(output))?);
        }
        Ok(self.paths[output].rule)
    }

    fn rule(&mut self, id: RuleId) -> &mut Rule {
        &mut self.build.rules[id.index()]
    }

    fn add_input(&mut self, rule: RuleId, input: PathId) -> Result<(), Full> {
        self.build.lists.push(&mut self.build.rules[rule.index()].inputs, input)
    }

    fn add_output(&mut self, rule: RuleId, output: PathId) -> Result<(), Full> {
        if core::mem::replace(&mut self.paths[output].rule, rule) == rule {
            return Ok(());
        }
        self.build.lists.push(&mut self.build.rules[rule.index()].other_outputs, output)
    }

    fn add_command(
        &mut self,
        rule: RuleId,
        write: impl FnOnce(&mut dyn crate::sink::Sink),
    ) -> Result<(), Full> {
        let command = self.build.store(write)?;
        self.build.lists.push(&mut self.build.rules[rule.index()].commands, command)
    }

    /// Replaces the depfiles of compilations with the ones that the user gave, matched by target.
    fn use_given_depfiles(&mut self, mut arena: Arena<'_>) -> Result<()> {
        let Some(depfiles) = self.evidence.depfiles else { return Ok(()) };
        let is_own =
            |rule: &&mut Rule| rule.source != PathId::NONE && !rule.is(Trait::SharedRecord);
        self.build.rules.iter_mut().filter(is_own).for_each(|rule| rule.depfile = PathId::NONE);
        for depfile in depfiles {
            let file = self.paths.exact(&super::paths::join(b"", depfile)?)?;
            let claimed = self.parse(file, arena.scratch(), |loader, text, _| {
                make::read_depfile(text, |mut targets, _| {
                    let object = loader.path(targets.next(&mut Word::new()).unwrap_or_default())?;
                    let Some(rule) = loader.paths[object].rule.some() else { return Ok(()) };
                    let rule = loader.rule(rule);
                    if rule.source == PathId::NONE || rule.depfile == file {
                        return Ok(());
                    }
                    match core::mem::replace(&mut rule.depfile, file).some() {
                        Some(_) => Err(Problem::Wrong(object, "has more than one depfile")),
                        None => Ok(()),
                    }
                })
            });
            // A depfile that cannot be read leaves its unit without a record, which is a gap.
            if let Err(problem @ (Problem::Full(_) | Problem::Wrong(..))) = claimed {
                return Err(problem);
            }
        }
        Ok(())
    }

    fn mark_default_rules(&mut self, all: PathId, mut arena: Arena<'_>) -> Result<()> {
        let mut pending = arena.table(profile::BUILD_RULES)?;
        pending.push(
            self.paths[all].rule.some().ok_or(Problem::Other("the build has no rule `all`"))?,
        )?;
        while let Some(id) = pending.pop() {
            let Rule { inputs, order_only, .. } = self.build[id];
            let Build { lists, rules, .. } = &mut self.build;
            for input in lists.paths(inputs).chain(lists.paths(order_only)) {
                if let Some(next) = self.paths[input]
                    .rule
                    .some()
                    .filter(|next| !rules[next.index()].is(Trait::Default))
                {
                    rules[next.index()].set(Trait::Default);
                    pending.push(next)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a compile command asks for a record without system headers.
pub(super) fn has_mmd(command: &[u8]) -> bool {
    memchr::memmem::find(command, b"-MMD").is_some()
}

pub(super) fn concat(parts: &[&[u8]]) -> Word {
    parts.iter().copied().flatten().copied().take(crate::path::MAX_BYTES).collect()
}
