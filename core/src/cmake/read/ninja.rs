//! Reads the rules of the Ninja generators, and Ninja's two logs.

use memchr::memmem;

use super::link_rules::LinkRules;
use super::{Loader, concat, has_mmd};
use crate::cmake::model::{RuleId, TargetType, Trait};
use crate::cmake::paths::{PathId, join};
use crate::cmake::problem::{Problem, Result};
use crate::format::ninja::{self, Role, Statement, Statements, Text};
use crate::format::ninja_log::{self, Record, Records};
use crate::format::shell::Word;
use crate::profile::{self, Full};
use crate::storage::{Arena, Interner};

/// CMake nests its manifests three deep.
const MAX_INCLUDE_DEPTH: u32 = 8;

/// What earlier statements have said.
struct Scope<'s> {
    /// The names of the rules.
    rules: Interner<'s>,
    /// The names of the rules whose command has `-MMD`.
    without_system_headers: Interner<'s>,
    links: LinkRules<'s>,
    /// `cmake_ninja_workdir`, the only variable that CMake uses in paths.
    workdir: Word,
    has_default: bool,
}

impl Scope<'_> {
    fn variable(&self, name: &[u8]) -> &[u8] {
        if name == b"cmake_ninja_workdir" { &self.workdir } else { b"" }
    }
}

impl<'m> Loader<'_, '_, 'm> {
    /// Returns the top manifest and the path of the default rule.
    pub(super) fn read_ninja(
        &mut self,
        configuration: Option<&[u8]>,
        arena: &mut Arena<'m>,
    ) -> Result<(PathId, PathId)> {
        let manifest = match configuration {
            Some(name) => self.path(&concat(&[b"build-", name, b".ninja"]))?,
            None => self.path(b"build.ninja")?,
        };
        let mut scratch = arena.scratch();
        let mut names =
            || Interner::new(&mut scratch, profile::BUILD_RULES, profile::BUILD_NAME_BYTES);
        let mut scope = Scope {
            rules: names()?,
            without_system_headers: names()?,
            links: LinkRules::new(&mut scratch)?,
            workdir: Word::new(),
            has_default: false,
        };
        self.read_manifest(manifest, &mut scope, 0, scratch)?;
        // CMake writes this statement last.
        if !scope.has_default {
            return Err(Problem::Wrong(manifest, "is cut short"));
        }
        self.find_utility_entries(configuration)?;
        match self.read_deps_log(arena) {
            Err(Problem::Full(full)) => return Err(full.into()),
            result => self.build.log_problem = result.err(),
        }
        self.read_build_log(arena.scratch())?;
        Ok((manifest, self.path(b"all")?))
    }

    fn read_manifest(
        &mut self,
        file: PathId,
        scope: &mut Scope<'_>,
        depth: u32,
        arena: Arena<'_>,
    ) -> Result<()> {
        if depth == MAX_INCLUDE_DEPTH {
            return Err(Problem::Wrong(file, "is included too deeply"));
        }
        self.parse(file, arena, |loader, text, mut arena| {
            for statement in Statements::new(text)? {
                match statement? {
                    Statement::Build(build) => loader.add_build(file, build, scope)?,
                    Statement::Rule { name, mut bindings } => {
                        scope.rules.intern(name)?;
                        if loader.evidence.comparison.is_some() {
                            scope.links.add(name, bindings)?;
                        }
                        if bindings.any(|(key, value)| key == b"command" && has_mmd(value.0)) {
                            scope.without_system_headers.intern(name)?;
                        }
                    }
                    Statement::Include(path) => {
                        let included = loader.ninja_path(path, scope)?;
                        loader.read_manifest(included, scope, depth + 1, arena.scratch())?;
                    }
                    Statement::Variable { name: b"cmake_ninja_workdir", value } => {
                        scope.workdir = Word::from_slice(value.expanded(|_| b"", &mut Word::new()))
                            .unwrap_or_default();
                    }
                    Statement::Default => scope.has_default = true,
                    Statement::Variable { .. } | Statement::Pool => {}
                }
            }
            Ok(())
        })
    }

    fn add_build(
        &mut self,
        file: PathId,
        mut build: ninja::Build<'_>,
        scope: &Scope<'_>,
    ) -> Result<()> {
        let is_phony = build.rule == b"phony";
        // CMake lists source files this way, so that Ninja carries on when one is deleted.
        if is_phony && build.inputs.clone().next().is_none() {
            return Ok(());
        }
        if !is_phony && scope.rules.find(build.rule).is_none() {
            return Err(Problem::Wrong(file, "uses a rule that it does not define"));
        }
        let (_, first) =
            build.outputs.next().ok_or(Problem::Wrong(file, "has a rule without outputs"))?;
        let output = self.ninja_path(first, scope)?;
        let rule = self.rule_for(output)?;
        for (_, text) in build.outputs {
            let output = self.ninja_path(text, scope)?;
            self.add_output(rule, output)?;
        }
        let is_compile = memmem::find(build.rule, b"_COMPILER_").is_some();
        for (role, text) in build.inputs {
            let input = self.ninja_path(text, scope)?;
            match role {
                Role::Explicit if is_compile && self.build[rule].source == PathId::NONE => {
                    self.rule(rule).source = input;
                    self.add_input(rule, input)?;
                }
                Role::Explicit | Role::Implicit => self.add_input(rule, input)?,
                Role::OrderOnly => {
                    self.build.lists.push(&mut self.build.rules[rule.index()].order_only, input)?
                }
                Role::Validation => {}
            }
        }
        for (fact, holds) in [
            (Trait::Phony, is_phony),
            (Trait::RecordFromRoot, true),
            (Trait::HasRecord, is_compile),
            (Trait::OmitsSystemHeaders, scope.without_system_headers.find(build.rule).is_some()),
        ] {
            if holds {
                self.rule(rule).set(fact);
            }
        }
        if scope.links.has(build.rule) {
            self.rule(rule).link_command =
                self.build.store(|sink| scope.links.write_command(&build, sink))?;
        }
        self.add_bindings(rule, build.bindings, scope)?;
        match build.rule == b"CUSTOM_COMMAND" && self.build[rule].commands.some().is_none() {
            true => Err(Problem::Wrong(file, "has a custom command without a command")),
            false => Ok(()),
        }
    }

    fn add_bindings(
        &mut self,
        rule: RuleId,
        bindings: ninja::Bindings<'_>,
        scope: &Scope<'_>,
    ) -> Result<()> {
        for (name, value) in bindings {
            match name {
                b"COMMAND" | b"PRE_LINK" | b"POST_BUILD" if value.0 != b":" => {
                    self.add_command(rule, |sink| value.expand(|name| scope.variable(name), sink))?;
                }
                b"depfile" if self.build[rule].commands.some().is_some() => {
                    self.rule(rule).depfile = self.ninja_path(value, scope)?;
                    self.rule(rule).set(Trait::HasRecord);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn ninja_path(&mut self, text: Text<'_>, scope: &Scope<'_>) -> Result<PathId, Full> {
        self.path(text.expanded(|name| scope.variable(name), &mut Word::new()))
    }

    /// A custom target is built through a phony rule of its name in its directory.
    fn find_utility_entries(&mut self, configuration: Option<&[u8]>) -> Result<()> {
        for id in self.build.target_ids() {
            let target = self.build[id];
            if target.kind() == TargetType::Utility {
                let stem = join(self.paths.text(target.directory), self.build.text(target.name))?;
                let mut entry = self.paths.exact(&stem)?;
                if let Some(name) = configuration {
                    let text = concat(&[&stem, b":", name]);
                    let per_configuration = self.paths.exact(&text)?;
                    entry = self.paths[per_configuration]
                        .rule
                        .some()
                        .map_or(entry, |_| per_configuration);
                }
                self.build.targets[id.index()].entry = entry;
            }
        }
        Ok(())
    }

    fn read_deps_log(&mut self, arena: &mut Arena<'m>) -> Result<()> {
        let file = self.path(b".ninja_deps")?;
        let log = self.paths.load(file, arena)?;
        self.build.deps_log = log;
        let placed = |error| Problem::Malformed(file, None, error);
        let mut records = Records::new(log).map_err(placed)?;
        while let Some(record) = records.next() {
            match record.map_err(placed)? {
                Record::Path(text) => {
                    let path = self.path(text)?;
                    self.build.logged_paths.push(path)?;
                }
                Record::Deps { output, built_ns, inputs } => {
                    let output = self.build.logged_paths[output as usize];
                    // Objects of sources that the build no longer has stay in the log.
                    let Some(rule) = self.paths[output].rule.some() else { continue };
                    let (rule, end) = (self.rule(rule), records.offset() as u32);
                    rule.set(Trait::Logged);
                    rule.recorded_ns = built_ns;
                    rule.logged_inputs = [end - size_of_val(inputs) as u32, end];
                }
            }
        }
        Ok(())
    }

    /// A generator may leave an output untouched when it has not changed. Then only this log says
    /// that it has run. Without the log, such a generator merely looks stale.
    fn read_build_log(&mut self, mut arena: Arena<'_>) -> Result<()> {
        let file = self.path(b".ninja_log")?;
        for (output, time) in
            ninja_log::log_entries(self.paths.load(file, &mut arena).unwrap_or_default())
        {
            if !output.ends_with(b".o") {
                let output = self.path(output)?;
                if let Some(rule) = self.paths[output].rule.some() {
                    self.rule(rule).checked_ns = time;
                }
            }
        }
        Ok(())
    }
}
