//! Works out which sources CMake's scripts read or look for, with `file()`, `execute_process()` and
//! `if(EXISTS)`.
//!
//! CMake lists those nowhere, yet a header that is also read for a version number affects more than
//! the units that include it. The scripts are not evaluated. Each argument becomes a glob, with a
//! variable standing for every value that the scripts are seen to give it.

use core::cell::Cell;

use bytemuck::{Pod, Zeroable};

use crate::cmake::read::concat;
use crate::format::cmake_script::{Command, Commands};
use crate::format::shell::Word;
use crate::path::{self, PathBuf};
use crate::profile::{self, Full};
use crate::storage::{Arena, Table};

/// While an argument is rewritten, these bytes stand for the project root, for somewhere outside
/// the sources, and for a value that is not known.
const ROOT: u8 = 1;
const ELSEWHERE: u8 = 2;
const UNKNOWN: u8 = 3;
/// Bounds on rewriting one argument: how deeply, and into how many texts.
const MAX_DEPTH: u32 = 12;
const MAX_REWRITES: u32 = 4096;

type Each<'e> = &'e mut dyn FnMut(&[u8]) -> Result<(), Full>;
/// Takes a variable's value, and the command that spells it.
type EachValue<'e, 's> = &'e mut dyn FnMut(Site<'s>, &[u8]) -> Result<(), Full>;

/// What a script learns of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Content,
    /// That it is among those that match a glob.
    Glob,
    Existence,
}

pub(super) struct Scripts<'m> {
    bytes: Table<'m, u8>,
    scripts: Table<'m, Script>,
    commands: Table<'m, Parsed>,
    definitions: Table<'m, Definition>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Script {
    /// Where its name starts, where its text starts, and where that ends.
    bounds: [u32; 3],
    commands: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parsed {
    place: [[u32; 2]; 2],
    /// How many functions and macros it is in.
    depth: u32,
}

/// A command that gives some variable a value. Sorting brings those of one variable together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Definition {
    /// A hash of the variable's name.
    key: u32,
    script: u32,
    command: u32,
}

/// A command and where it stands.
#[derive(Clone, Copy)]
struct Site<'s> {
    script: &'s [u8],
    position: usize,
    in_function: bool,
    command: Command<'s>,
}

impl<'m> Scripts<'m> {
    pub(super) fn new(arena: &mut Arena<'m>) -> Result<Self, Full> {
        Ok(Scripts {
            bytes: arena.table(profile::BUILD_TEXT_BYTES)?,
            scripts: arena.table(profile::BUILD_RULES)?,
            commands: arena.table(profile::SCRIPT_COMMANDS)?,
            definitions: arena.table(profile::SCRIPT_COMMANDS)?,
        })
    }

    /// Adds a script whose path from the project root is `name`.
    pub(super) fn add(&mut self, name: &[u8], text: &[u8]) -> Result<(), Full> {
        let start = self.bytes.len() as u32;
        self.bytes.extend(name)?;
        self.bytes.extend(text)?;
        let (first, mut depth) = (self.commands.len() as u32, 0u32);
        let script = self.scripts.len() as u32;
        // An `ARGN` that this script never names can only be that of another script's function.
        let is_own =
            |name: &&[u8]| !name.starts_with(b"ARG") || memchr::memmem::find(text, name).is_some();
        for command in Commands::new(text).map_while(Result::ok) {
            depth += u32::from(command.is("function") || command.is("macro"));
            depth -= u32::from((command.is("endfunction") || command.is("endmacro")) && depth > 0);
            let number = self.commands.push(Parsed { place: command.place_in(text), depth })?;
            for variable in defined(command).filter(is_own) {
                self.definitions.push(Definition {
                    key: key(variable),
                    script,
                    command: number,
                })?;
            }
        }
        let bounds = [start, start + name.len() as u32, self.bytes.len() as u32];
        self.scripts
            .push(Script { bounds, commands: [first, self.commands.len() as u32] })
            .map(drop)
    }

    /// Calls `each` with the file names in commands that can write a file.
    pub(super) fn written_names(
        &self,
        each: impl FnMut(&[u8]) -> Result<(), Full>,
    ) -> Result<(), Full> {
        let writing = self
            .sites()
            .filter(|site| site.command.is("configure_file") || site.command.is("file"));
        writing.flat_map(|site| site.command.arguments).map(path::file_name).try_for_each(each)
    }

    /// Calls `each` with a glob for everything that is read. `source_root` is CMake's top directory.
    pub(super) fn reads(
        &mut self,
        source_root: &[u8],
        mut each: impl FnMut(Access, &[u8]) -> Result<(), Full>,
    ) -> Result<(), Full> {
        self.definitions.sort_unstable();
        for site in self.sites() {
            let read = read_arguments(site.command).map(|word| (Access::Content, word));
            for (access, argument) in read.chain(sought_arguments(site.command)) {
                let mut text = site.localised(argument);
                if site.command.arguments.into_iter().next() == Some(b"GLOB_RECURSE") {
                    text = at_any_depth(&text);
                }
                let (budget, spare) = (&Cell::new(MAX_REWRITES), &Cell::new(MAX_REWRITES));
                let rewriter = Rewriter { scripts: self, source_root, site, budget, spare };
                rewriter.rewrite(&text, 0, &mut |pattern| each(access, pattern))?;
            }
        }
        Ok(())
    }

    fn sites(&self) -> impl Iterator<Item = Site<'_>> {
        self.scripts.iter().flat_map(move |script| {
            (script.commands[0]..script.commands[1]).map(move |command| self.site(script, command))
        })
    }

    /// The commands that give `variable` a value, in order.
    fn definitions<'s>(&'s self, variable: &[u8]) -> impl Iterator<Item = Site<'s>> {
        let key = key(variable);
        let first = self.definitions.partition_point(|definition| definition.key < key);
        let alike = self.definitions[first..].iter().take_while(move |next| next.key == key);
        alike
            .map(|found| self.site(&self.scripts[found.script as usize], found.command))
            .filter(move |site| defined(site.command).any(|name| name == variable))
    }

    fn site(&self, script: &Script, command: u32) -> Site<'_> {
        let ([name, text, end], parsed) =
            (script.bounds.map(|at| at as usize), self.commands[command as usize]);
        Site {
            script: &self.bytes[name..text],
            position: (command - script.commands[0]) as usize,
            in_function: parsed.depth > 0,
            command: Command::at(&self.bytes[text..end], parsed.place),
        }
    }
}

/// The arguments of `command` that name something that it reads.
fn read_arguments(command: Command<'_>) -> impl Iterator<Item = &[u8]> {
    let mut arguments = command.arguments;
    let is_process = command.is("execute_process");
    let count = match (is_process || command.is("file")).then(|| arguments.next()).flatten() {
        // A link reads nothing, and a test that reads through one reads the source itself.
        Some(_) if is_process => {
            usize::from(
                !command
                    .arguments
                    .into_iter()
                    .any(|word| matches!(word, b"ln" | b"create_symlink")),
            ) * usize::MAX
        }
        Some(
            b"READ"
            | b"STRINGS"
            | b"SIZE"
            | b"TIMESTAMP"
            | b"MD5"
            | b"COPY_FILE"
            | [b'S', b'H', b'A', ..],
        ) => 1,
        Some(b"COPY" | b"INSTALL") => arguments.take_while(|&word| word != b"DESTINATION").count(),
        Some(b"ARCHIVE_EXTRACT") => 2,
        _ => 0,
    };
    let mut before: &[u8] = b"";
    arguments.take(count).filter(move |&word| {
        let is_directory = core::mem::replace(&mut before, word) == b"WORKING_DIRECTORY"
            || word.ends_with(b"_DIR}");
        !is_process || !is_directory && word.iter().any(|b| b"/.$".contains(b))
    })
}

/// The arguments of `command` that name something whose presence decides what it does.
fn sought_arguments(command: Command<'_>) -> impl Iterator<Item = (Access, &[u8])> {
    let first = command.arguments.into_iter().next().unwrap_or_default();
    let is_glob = command.is("file") && first.starts_with(b"GLOB");
    let is_condition = command.is("if") || command.is("elseif");
    let pairs = command.arguments.zip(command.arguments.skip(1));
    let pairs = pairs.take(if is_glob || is_condition { usize::MAX } else { 0 });
    pairs.skip(usize::from(is_glob)).filter_map(move |pair| match pair {
        (b"EXISTS" | b"IS_DIRECTORY", path) if is_condition => Some((Access::Existence, path)),
        (b"RELATIVE" | b"LIST_DIRECTORIES", _) => None,
        (_, b"RELATIVE" | b"LIST_DIRECTORIES" | b"CONFIGURE_DEPENDS" | b"FOLLOW_SYMLINKS") => None,
        (_, pattern) => is_glob.then_some((Access::Glob, pattern)),
    })
}

/// `pattern` as `GLOB_RECURSE` reads it.
fn at_any_depth(pattern: &[u8]) -> Word {
    let name = path::file_name(pattern);
    concat(&[&pattern[..pattern.len() - name.len()], b"**/", name])
}

impl Site<'_> {
    /// The directory that relative paths start from, which a function's caller decides.
    fn directory(&self) -> Word {
        match !self.in_function && path::file_name(self.script) == b"CMakeLists.txt" {
            true => rooted(path::parent(self.script)),
            false => concat(&[&[ROOT], b"/**"]),
        }
    }

    /// `text` with the variables that depend on the site replaced.
    fn localised(&self, text: &[u8]) -> Word {
        let (mut done, mut rest) = (Word::new(), text);
        while let Some((before, name, after)) = first_variable(rest) {
            let value = match name {
                b"CMAKE_CURRENT_FUNCTION_LIST_DIR" => rooted(path::parent(self.script)),
                b"CMAKE_CURRENT_LIST_DIR" if !self.in_function => rooted(path::parent(self.script)),
                b"CMAKE_CURRENT_LIST_DIR" | b"CMAKE_CURRENT_SOURCE_DIR" => self.directory(),
                _ => concat(&[b"${", name, b"}"]),
            };
            (done, rest) = (concat(&[&done, before, &value]), after);
        }
        concat(&[&done, rest])
    }
}

/// Rewrites one argument until it has no variable left.
struct Rewriter<'s> {
    scripts: &'s Scripts<'s>,
    source_root: &'s [u8],
    site: Site<'s>,
    budget: &'s Cell<u32>,
    /// The budget for rewriting from other sites, so that those cannot use up this one's.
    spare: &'s Cell<u32>,
}

impl<'s> Rewriter<'s> {
    fn rewrite(&self, text: &[u8], depth: u32, each: Each<'_>) -> Result<(), Full> {
        let Some((before, name, after)) = first_variable(text) else {
            return text
                .split(|&b| b == b';')
                .try_for_each(|item| self.emit(item, depth > 0, each));
        };
        let mut found = false;
        let mut substitute = |site: Site<'s>, value: &[u8]| {
            found = true;
            self.budget.set(self.budget.get().saturating_sub(1));
            let text = concat(&[before, value, after]);
            // The value may name parameters of the function that it stands in.
            if site.in_function && first_variable(value).is_some() && self.spare.get() > 0 {
                Rewriter { site, budget: self.spare, ..*self }.rewrite(&text, depth + 1, each)?;
            }
            self.rewrite(&text, depth + 1, each)
        };
        match name {
            _ if depth > 2 * MAX_DEPTH => return Ok(()),
            b"CMAKE_SOURCE_DIR" => substitute(self.site, &rooted(self.source_root))?,
            _ if name.ends_with(b"_BINARY_DIR") || name.starts_with(b"CMAKE_") => {
                substitute(self.site, &[ELSEWHERE])?
            }
            _ if depth < MAX_DEPTH && self.budget.get() > 0 => {
                self.values(name, &mut substitute)?
            }
            _ => {}
        }
        match found {
            true => Ok(()),
            false => self.rewrite(&concat(&[before, &[UNKNOWN], after]), depth + 1, each),
        }
    }

    /// Calls `each` with what `name` may hold at the site: the values that the same script has
    /// given it by then, or else those of any script.
    fn values(&self, name: &[u8], each: EachValue<'_, 's>) -> Result<(), Full> {
        let is_local =
            |site: &Site<'_>| site.script == self.site.script && site.position < self.site.position;
        let definitions = || self.scripts.definitions(name);
        // A loop variable or a parameter hides whatever came before it.
        let binds = |site: &Site<'_>| {
            ["foreach", "function", "macro"].iter().any(|word| site.command.is(word))
        };
        let since =
            definitions().filter(is_local).filter(binds).last().map_or(0, |site| site.position);
        let has_local = definitions().any(|site| is_local(&site));
        definitions()
            .filter(
                |site| {
                    if has_local { is_local(site) && site.position >= since } else { !binds(site) }
                },
            )
            .try_for_each(|site| self.values_at(site, name, each))
    }

    fn values_at(&self, site: Site<'s>, name: &[u8], each: EachValue<'_, 's>) -> Result<(), Full> {
        let (command, own) = (site.command, concat(&[b"${", name, b"}"]));
        let mut arguments = command.arguments;
        let first = arguments.next().unwrap_or_default();
        if command.is("function") || command.is("macro") {
            let index = arguments.position(|parameter| parameter == name);
            for call in self.scripts.sites().filter(|call| call.command.is(first)) {
                let mut passed = call
                    .command
                    .arguments
                    .skip(index.unwrap_or(0))
                    .take(index.map_or(usize::MAX, |_| 1));
                passed.try_for_each(|value| each(call, &call.localised(value)))?;
            }
            return Ok(());
        }
        let mut each = |value: &[u8]| each(site, value);
        if command.is("get_filename_component") {
            let input = site.localised(arguments.next().unwrap_or_default());
            return match arguments.next().unwrap_or_default() {
                b"DIRECTORY" | b"PATH" => each(&concat(&[&input, b"/.."])),
                b"ABSOLUTE" | b"REALPATH" => each(&input),
                _ => each(&[UNKNOWN]),
            };
        }
        let mut by_name = false;
        for value in arguments.skip(usize::from(first != name)).take_while(|&word| word != b"CACHE")
        {
            by_name = (by_name || value == b"LISTS") && value != b"ITEMS";
            if memchr::memmem::find(value, &own).is_some()
                || matches!(value, b"IN" | b"LISTS" | b"ITEMS")
            {
                continue;
            }
            let value = site.localised(value);
            match first {
                _ if by_name => each(&concat(&[b"${", &value, b"}"]))?,
                // Among a glob's arguments are keywords, and a directory after RELATIVE.
                b"GLOB" | b"GLOB_RECURSE"
                    if !path::file_name(&value).iter().any(|b| b"*.".contains(b)) => {}
                b"GLOB_RECURSE" if value.contains(&b'/') => each(&at_any_depth(&value))?,
                _ => each(&value)?,
            }
        }
        Ok(())
    }

    fn emit(&self, text: &[u8], was_rewritten: bool, each: Each<'_>) -> Result<(), Full> {
        let pattern = match (text.iter().rposition(|&b| b == ROOT || b == ELSEWHERE), text) {
            (Some(at), _) if text[at] == ROOT => concat(&[b".", &text[at + 1..]]),
            (Some(_), _) | (_, [] | [b'/' | b'$', ..]) => return Ok(()),
            (None, [UNKNOWN, b'/', rest @ ..]) => concat(&[b"**/", rest]),
            // A relative path that came from a variable may have been meant from anywhere.
            (None, _) if was_rewritten => concat(&[b"**/", text]),
            (None, _) => concat(&[b".", &self.site.directory()[1..], b"/", text]),
        };
        let mut normal = PathBuf::default();
        for part in pattern.split(|&b| b == b'/') {
            if part != b".." || path::file_name(&normal) != b"**" {
                let _ = normal.push(part);
            }
        }
        // A name that is all unknown would match every file, and so say nothing.
        let name = path::file_name(&normal);
        let is_vague = !name.iter().any(u8::is_ascii_alphanumeric)
            && (name.contains(&UNKNOWN)
                || normal.starts_with(b"**") && !normal.iter().any(u8::is_ascii_alphanumeric));
        if is_vague || name.is_empty() {
            return Ok(());
        }
        let anchored: Word = b"/"
            .iter()
            .chain(normal.iter())
            .map(|&b| if b == UNKNOWN { b'*' } else { b })
            .take(path::MAX_BYTES)
            .collect();
        each(&anchored)
    }
}

/// The variables that `command` gives a value.
fn defined(command: Command<'_>) -> impl Iterator<Item = &[u8]> {
    let mut arguments = command.arguments;
    let (count, implied): (_, &[&[u8]]) = if command.is("function") || command.is("macro") {
        arguments.next();
        (usize::MAX, &[b"ARGN", b"ARGV"])
    } else {
        let names_next = command.is("set")
            || command.is("foreach")
            || command.is("get_filename_component")
            || command.is("list") && arguments.next().is_some_and(|verb| verb == b"APPEND")
            || command.is("file") && arguments.next().is_some_and(|verb| verb.starts_with(b"GLOB"));
        (names_next.into(), &[])
    };
    arguments.take(count).chain(implied.iter().copied())
}

fn key(variable: &[u8]) -> u32 {
    rapidhash::rapidhash(variable) as u32
}

/// The text before, the name of, and the text after the first variable that holds no other.
fn first_variable(text: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    memchr::memchr_iter(b'}', text).find_map(|close| {
        let open = memchr::memmem::rfind(&text[..close], b"${")?;
        Some((&text[..open], &text[open + 2..close], &text[close + 1..]))
    })
}

fn rooted(directory: &[u8]) -> Word {
    let mut text = concat(&[&[ROOT], b"/"]);
    crate::glob::write_literal(directory, &mut |bytes: &[u8]| _ = text.extend_from_slice(bytes));
    text
}
