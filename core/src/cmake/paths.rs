//! Every path that the evidence names, in one normal form, with what is known about it.
//!
//! This is the only place where recorded paths are normalised and mapped to this machine, and it
//! asks the file system about each at most once.

use core::fmt;
use core::ops::{Index, IndexMut};

use bytemuck::{Pod, Zeroable};

use super::Evidence;
use super::model::{Id, List, RuleId, TargetId};
use super::problem::{Problem, Result};
use crate::files::{Entry, Files, ReadError};
use crate::format::shell::Word;
use crate::graph::{BUILD_TREE, NodeId};
use crate::json::Str;
use crate::path::{self, PathBuf};
use crate::profile::{self, Full};
use crate::sink::Printable;
use crate::storage::{Arena, Interner, Table};

pub(super) type PathId = Id<0>;

/// Whose file a path is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    /// In the repository, so a change can name it.
    Source,
    /// In the build tree, so it is derived from something.
    Build,
    /// The system's.
    External,
}

/// Yes-or-no facts about a path.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    InSource,
    InBuild,
    /// The file system has been asked; the next three marks and the times are its answer.
    Probed,
    Exists,
    Directory,
    Link,
    Changed,
    /// Its node, or that it has none, has been worked out.
    Placed,
    /// A compiler reads it.
    Compiled,
    /// A directory with a compiled source somewhere below it.
    HoldsSources,
    /// A directory that has been searched for headers that may be new.
    Suspected,
    /// A test, a definition or a command names it, so whatever writes it matters.
    ReadAtRunTime,
    /// A directory that is named, not only run in.
    NamedDirectory,
    /// It embeds a file whose name cannot be worked out.
    EmbedsUnknown,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Info {
    pub(super) modified_ns: u64,
    pub(super) placed_ns: u64,
    marks: u32,
    /// The rule that writes it.
    pub(super) rule: RuleId,
    /// The target that it is an artifact of, or stands for.
    pub(super) target: TargetId,
    pub(super) node: NodeId,
    /// The last rule that was seen to read it.
    pub(super) reader: RuleId,
    /// The newest file that it reads without a dependency record saying so.
    pub(super) hidden_input: PathId,
    /// Files that may be new and have the same file name.
    pub(super) rivals: List,
    /// Changed headers that it includes unconditionally, each with the directory that leads to it.
    pub(super) includes: List,
    /// The rules whose commands name it, and so may write it.
    pub(super) writers: List,
    parent: PathId,
    real: PathId,
    padding: u32,
}

impl Info {
    #[inline]
    pub(super) fn is(&self, mark: Mark) -> bool {
        self.marks >> mark as u32 & 1 == 1
    }

    /// Sets `mark`, and returns whether it is new.
    #[inline]
    pub(super) fn set(&mut self, mark: Mark) -> bool {
        let is_new = !self.is(mark);
        self.marks |= 1 << mark as u32;
        is_new
    }

    pub(super) fn zone(&self) -> Zone {
        match (self.is(Mark::InSource), self.is(Mark::InBuild)) {
            (true, _) => Zone::Source,
            (_, true) => Zone::Build,
            _ => Zone::External,
        }
    }
}

pub(super) struct Paths<'m> {
    evidence: &'m Evidence<'m>,
    pub(super) files: &'m dyn Files,
    texts: Interner<'m>,
    infos: Table<'m, Info>,
    /// Absolute spellings seen so far, and what each came to.
    spellings: Interner<'m>,
    spelled: Table<'m, PathId>,
    /// The source and build roots as the evidence has them, and where they are now.
    moves: heapless::Vec<(PathBuf, PathBuf), 2>,
    pub(super) build_root: PathId,
    pub(super) source_root: PathId,
}

impl<'m> Paths<'m> {
    pub(super) fn new<'a: 'm>(
        evidence: &'m Evidence<'m>,
        files: &'m dyn Files,
        arena: &mut Arena<'a>,
    ) -> Result<Self, Full> {
        let mut paths = Paths {
            evidence,
            files,
            texts: Interner::new(arena, profile::BUILD_PATHS, profile::BUILD_PATH_BYTES)?,
            infos: arena.table(profile::BUILD_PATHS)?,
            spellings: Interner::new(arena, profile::BUILD_PATHS, profile::BUILD_PATH_BYTES)?,
            spelled: arena.table(profile::BUILD_PATHS)?,
            moves: heapless::Vec::new(),
            build_root: PathId::NONE,
            source_root: PathId::NONE,
        };
        paths.build_root = paths.exact(evidence.build_root)?;
        Ok(paths)
    }

    /// Works out where the roots that the evidence recorded are now.
    pub(super) fn set_recorded_roots(&mut self, source: &[u8], build: &[u8]) -> Result<()> {
        let (source, build) = (join(b"", source)?, join(b"", build)?);
        let Evidence { project_root, build_root, .. } = *self.evidence;
        let is_project = |dir: &PathBuf| {
            let related = path::strip_dir(dir, project_root).or(path::strip_dir(project_root, dir));
            related
                .and(PathBuf::join(dir, b"CMakeLists.txt"))
                .is_some_and(|file| self.files.stat(&file).is_some())
        };
        // If the sources are not where they were, they may have moved along with the build tree.
        let in_place = self.files.resolve(&self.moved(&source)?);
        let along =
            PathBuf::relative(&build, &source).and_then(|way| PathBuf::join(build_root, &way));
        let source_now =
            in_place.into_iter().chain(along).find(is_project).unwrap_or(join(b"", project_root)?);
        self.source_root = self.exact(&source_now)?;
        let mut moves = [(build, join(b"", build_root)?), (source, source_now)];
        moves.sort_unstable_by_key(|(recorded, _)| usize::MAX - recorded.len());
        self.moves = moves.into();
        Ok(())
    }

    /// The top of the sources and the build tree, each as it is now and as the evidence has it.
    pub(super) fn roots(&self) -> Result<[PathBuf; 4], Full> {
        let (source, build) = (self.text(self.source_root), self.evidence.build_root);
        let recorded = |root: &[u8]| {
            let found = self.moves.iter().find(|(_, now)| **now == *root);
            join(b"", found.map_or(root, |(then, _)| then))
        };
        // Sources beside CMake's own directory are named from the top of the repository.
        let (top, then) = (self.evidence.repository_root, recorded(source)?);
        let way_up = PathBuf::relative(source, top).unwrap_or_default();
        Ok([join(b"", top)?, join(&then, &way_up)?, join(b"", build)?, recorded(build)?])
    }

    /// Whether the evidence comes from another place, whose system files may not be here.
    pub(super) fn is_relocated(&self) -> bool {
        !self.evidence.moved.is_empty() || self.moves.iter().any(|(then, now)| then != now)
    }

    /// The length of the recorded root that `text` starts with, if it starts with one.
    pub(super) fn root_prefix(&self, text: &[u8]) -> Option<usize> {
        let roots = self.moves.iter().map(|(then, _)| &**then);
        let roots = roots.chain(self.evidence.moved.iter().map(|(then, _)| *then));
        roots
            .chain([self.evidence.repository_root])
            .find(|root| text.starts_with(root))
            .map(<[u8]>::len)
    }

    /// The path that the evidence spells `text`, seen from the directory `base`.
    pub(super) fn recorded(&mut self, base: PathId, text: &[u8]) -> Result<PathId, Full> {
        if !path::is_absolute(text) {
            let joined = self.follow(self.text(base), text)?;
            return self.exact(&joined);
        }
        if let Some(seen) = self.spellings.find(text) {
            return Ok(self.spelled[seen as usize]);
        }
        let found = self.follow(b"", text).and_then(|path| self.moved(&path))?;
        let id = self.exact(&found)?;
        self.spellings.intern(text)?;
        self.spelled.push(id).map(|_| id)
    }

    /// Like [`recorded`](Paths::recorded), for a JSON string.
    pub(super) fn json(&mut self, base: PathId, text: Str<'_>) -> Result<PathId, Full> {
        match text.plain() {
            Some(plain) => self.recorded(base, plain),
            None => self.recorded(base, &decode(text)),
        }
    }

    /// The path of this machine that is spelled `text`, which is absolute and normal.
    pub(super) fn exact(&mut self, text: &[u8]) -> Result<PathId, Full> {
        let id = self.texts.intern(text)?;
        if id as usize == self.infos.len() {
            let mut info = Info { node: NodeId::NONE, ..Info::zeroed() };
            let Evidence { project_root, repository_root, build_root, .. } = *self.evidence;
            // A build tree can also be the source tree, or hold it.
            let is_own_source =
                path::strip_dir(project_root, build_root).and(path::strip_dir(text, project_root));
            if path::strip_dir(text, build_root).is_some() && is_own_source.is_none() {
                info.set(Mark::InBuild);
            } else if path::strip_dir(text, repository_root).is_some() {
                info.set(Mark::InSource);
            }
            self.infos.push(info)?;
        }
        Ok(PathId::at(id))
    }

    pub(super) fn text(&self, id: PathId) -> &[u8] {
        self.texts.get(id.index() as u32)
    }

    pub(super) fn file_name(&self, id: PathId) -> &[u8] {
        path::file_name(self.text(id))
    }

    /// The path with this index, if that many have been seen.
    pub(super) fn nth(&self, index: usize) -> Option<PathId> {
        (index < self.infos.len()).then(|| PathId::at(index as u32))
    }

    /// The directory that holds `id`; the root of the file system has none.
    pub(super) fn parent(&mut self, id: PathId) -> Result<Option<PathId>, Full> {
        if self[id].parent == PathId::NONE && self.text(id).len() > 1 {
            let parent = join(b"", path::parent(self.text(id)))?;
            self[id].parent = self.exact(&parent)?;
        }
        Ok(self[id].parent.some())
    }

    /// What is known of `id`, once the file system has been asked.
    #[inline]
    pub(super) fn probe(&mut self, id: PathId) -> &Info {
        if self[id].set(Mark::Probed)
            && let Some(stat) = self.files.stat(self.text(id))
        {
            let info = &mut self[id];
            (info.modified_ns, info.placed_ns) = (stat.modified_ns, stat.placed_ns);
            for (mark, holds) in [
                (Mark::Exists, true),
                (Mark::Directory, stat.is_directory),
                (Mark::Link, stat.is_link),
            ] {
                info.marks |= u32::from(holds) << mark as u32;
            }
        }
        &self[id]
    }

    /// When `id` was last modified, if it exists.
    pub(super) fn modified(&mut self, id: PathId) -> Option<u64> {
        Some(self.probe(id)).filter(|info| info.is(Mark::Exists)).map(|info| info.modified_ns)
    }

    /// `id` with symbolic links resolved.
    pub(super) fn real(&mut self, id: PathId) -> Result<PathId, Full> {
        if self[id].real == PathId::NONE {
            let parent = self.parent(id)?.unwrap_or(id);
            // Most files share their directory's answer, which costs one look for all of them.
            let is_plain = |info: &Info| {
                info.is(Mark::Exists) && !info.is(Mark::Link) && !info.is(Mark::Directory)
            };
            let real = match is_plain(self.probe(id)) {
                true => self
                    .resolved(parent)
                    .and_then(|dir| join(self.text(dir), self.file_name(id)))?,
                false => self
                    .files
                    .resolve(self.text(id))
                    .map_or_else(|| join(b"", self.text(id)), Ok)?,
            };
            self[id].real = self.exact(&real)?;
        }
        Ok(self[id].real)
    }

    /// The name that the graph has for `id`. External paths have only their file name, which
    /// keeps this machine's layout out of reports.
    pub(super) fn name(&self, id: PathId) -> PathBuf {
        let (text, evidence) = (self.text(id), self.evidence);
        let name = match self[id].zone() {
            Zone::Source => PathBuf::relative(evidence.project_root, text),
            Zone::Build => path::strip_dir(text, evidence.build_root)
                .and_then(|rest| PathBuf::join(BUILD_TREE.as_bytes(), rest)),
            Zone::External => PathBuf::join(b"<system>", path::file_name(text)),
        };
        name.unwrap_or_default()
    }

    pub(super) fn shown(&self, id: PathId) -> impl fmt::Display {
        Shown(self, id)
    }

    /// Reads the file `id` into `arena`.
    pub(super) fn load<'a>(&self, id: PathId, arena: &mut Arena<'a>) -> Result<&'a [u8]> {
        arena.load(self.files, self.text(id)).map_err(|error| match error {
            ReadError::TooLarge(bytes) => Problem::Full(arena.full(bytes)),
            _ => Problem::Unreadable(id, error),
        })
    }

    /// Calls `each` with every entry of `directory`.
    pub(super) fn list(
        &mut self,
        directory: PathId,
        mut each: impl FnMut(&mut Self, PathId, Entry) -> Result<(), Full>,
    ) -> Result<(), Full> {
        let (files, text) = (self.files, join(b"", self.text(directory))?);
        let mut result = Ok(());
        files.list(&text, &mut |name, entry| {
            let path = result.and_then(|()| self.exact(&join(&text, name)?));
            result = path.and_then(|path| each(self, path, entry));
        });
        result
    }

    fn resolved(&mut self, directory: PathId) -> Result<PathId, Full> {
        if self[directory].real == PathId::NONE {
            let real = self.files.resolve(self.text(directory));
            self[directory].real = real.map_or(Ok(directory), |real| self.exact(&real))?;
        }
        Ok(self[directory].real)
    }

    /// Joins as the kernel would: after a symbolic link, `..` is not the part before it.
    fn follow(&self, base: &[u8], text: &[u8]) -> Result<PathBuf, Full> {
        let lexical = join(base, text)?;
        let Some(up) = memchr::memrchr_iter(b'/', text).find(|&at| text[at..].starts_with(b"/../"))
        else {
            return Ok(lexical);
        };
        let (mut before, slash) = (Word::new(), &b"/"[..usize::from(!base.is_empty())]);
        let fits = [base, slash, &text[..up + 3]]
            .iter()
            .all(|part| before.extend_from_slice(part).is_ok());
        match self.files.resolve(&before).filter(|_| fits && self.files.stat(&before).is_some()) {
            Some(real) => join(&real, &text[up + 4..]),
            None => Ok(lexical),
        }
    }

    fn moved(&self, recorded: &[u8]) -> Result<PathBuf, Full> {
        let given = self.evidence.moved.iter().copied();
        let moves = given.chain(self.moves.iter().map(|(then, now)| (&**then, &**now)));
        let found = moves
            .filter_map(|(then, now)| Some((then.len(), now, path::strip_dir(recorded, then)?)));
        // The longest root decides; among equals, the user's.
        let (_, now, rest) =
            found.min_by_key(|found| usize::MAX - found.0).unwrap_or((0, b"", recorded));
        join(now, rest)
    }
}

impl Index<PathId> for Paths<'_> {
    type Output = Info;

    #[inline]
    fn index(&self, id: PathId) -> &Info {
        &self.infos[id.index()]
    }
}

impl IndexMut<PathId> for Paths<'_> {
    #[inline]
    fn index_mut(&mut self, id: PathId) -> &mut Info {
        &mut self.infos[id.index()]
    }
}

struct Shown<'a, 'm>(&'a Paths<'m>, PathId);

impl fmt::Display for Shown<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&self.0.name(self.1)).fmt(f)
    }
}

pub(super) fn join(base: &[u8], text: &[u8]) -> Result<PathBuf, Full> {
    PathBuf::join(base, text)
        .ok_or(profile::PATH_BYTES.full(profile::Profile::Host, base.len() + text.len()))
}

/// The decoded bytes of a JSON string, as far as they fit.
pub(super) fn decode(text: Str<'_>) -> Word {
    match text.plain() {
        Some(plain) => {
            Word::from_slice(&plain[..plain.len().min(path::MAX_BYTES)]).unwrap_or_default()
        }
        None => text.bytes().take(path::MAX_BYTES).collect(),
    }
}
