//! Works out the change, from git or from a list, as normal paths from the project root.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use testsift_core::format::path_list;
use testsift_core::ledger::Strictness;
use testsift_core::path;
use testsift_core::selection::{Origin, Request};
use testsift_core::sink::Printable;
use testsift_core::snapshot::Provenance;

use crate::args::ChangeArgs;
use crate::baseline::{self, Comparison, IfMissing};
use crate::error::{Error, Result};
use crate::git::{Git, Side};
use crate::project::Project;
use crate::{disk, threads};

const MAX_LIST_BYTES: u64 = 256 << 20;

type Paths = BTreeSet<Vec<u8>>;

#[derive(Default, Clone)]
pub(crate) struct Change {
    /// Sorted, and each ended by a NUL.
    pub(crate) paths: Vec<u8>,
    pub(crate) origin: Origin,
    /// Why `paths` may not be the whole change.
    pub(crate) doubt: Option<String>,
    /// The commit that git compared with; for the change of [`Change::uncommitted`], `HEAD`.
    pub(crate) base: Option<String>,
    /// Where the records of this build go, if it is to be compared with a baseline or become one.
    pub(crate) comparison: Option<Arc<Comparison>>,
}

impl Change {
    /// The change that `args` describe. With a `snapshot`, all that happened since joins it.
    pub(crate) fn find(
        project: &Project,
        args: &ChangeArgs,
        snapshot: Option<Provenance<'_>>,
    ) -> Result<Self> {
        if let Some(file) = &args.baseline {
            return baseline::change(project, file, IfMissing::Fail);
        }
        if args.changed_files.is_some() || !args.changed.is_empty() {
            let origin = if snapshot.is_some() { Origin::ListSinceSnapshot } else { Origin::List };
            return Ok(Change { paths: join(listed(project, args)?), origin, ..Change::default() });
        }
        let git = project.git.as_ref().ok_or_else(|| {
            Error::usage("the project is not in a git repository, so the change is unknown")
                .hint("give it with --changed PATH or --changed-files FILE")
        })?;
        let side = &side(git, args)?;
        let mut change = Change { origin: Origin::Git, ..Change::default() };
        let mut paths = Paths::new();
        match base_commit(git, args.base.as_deref(), side)? {
            Ok(base) => {
                paths = since(project, git, &base, side)?;
                change.base = Some(base);
            }
            Err(doubt) => change.doubt = Some(doubt),
        }
        if let Some(Provenance { commit, dirty }) = snapshot {
            paths.extend(split(dirty).map(Vec::from));
            match git
                .commit(OsStr::from_bytes(commit))
                .ok()
                .flatten()
                .filter(|_| !commit.is_empty())
            {
                Some(commit) => paths.extend(since(project, git, &commit, side)?),
                None if commit.is_empty() => {
                    change.doubt = Some("the snapshot records no commit".into())
                }
                None => {
                    change.doubt =
                        Some(format!("it lacks the snapshot's commit {}", Printable(commit)))
                }
            }
        }
        change.paths = join(paths);
        Ok(change)
    }

    /// How the sources differ from their commit; empty and without a base outside git.
    pub(crate) fn uncommitted(project: &Project) -> Result<Self> {
        if let Side::Commit(commit) = &project.side {
            let base = Some(commit.clone());
            return Ok(Change { origin: Origin::Git, base, ..Change::default() });
        }
        match project.git {
            Some(_) => Change::find(project, &ChangeArgs::default(), None),
            None => Ok(Change::default()),
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &[u8]> {
        split(&self.paths)
    }

    /// The state of the sources, for a change made by [`Change::uncommitted`].
    pub(crate) fn provenance(&self) -> Provenance<'_> {
        Provenance {
            commit: self.base.as_deref().unwrap_or_default().as_bytes(),
            dirty: &self.paths,
        }
    }

    pub(crate) fn request(&self, strict: bool) -> Request<'_> {
        let mut request = Request::default();
        request.paths = &self.paths;
        request.origin = self.origin;
        request.doubt = self.doubt.as_deref().map(str::as_bytes);
        request.strictness = if strict { Strictness::Strict } else { Strictness::Local };
        request
    }
}

/// The state that `args` take as the result of the change.
pub(crate) fn side(git: &Git, args: &ChangeArgs) -> Result<Side> {
    Ok(match &args.commit {
        Some(revision) => Side::Commit(named_commit(git, "--commit", revision)?),
        None if args.staged => Side::Index,
        None => Side::WorkingTree,
    })
}

/// The commit to compare with, or why there is none.
fn base_commit(git: &Git, revision: Option<&OsStr>, side: &Side) -> Result<Result<String, String>> {
    let Some(revision) = revision else {
        let (default, lack) = match side {
            Side::Commit(commit) => (format!("{commit}^"), "the commit has no parent"),
            _ => ("HEAD".into(), "there is no commit yet"),
        };
        return Ok(git.commit(default.as_ref())?.ok_or_else(|| lack.into()));
    };
    let base = git.merge_base(&named_commit(git, "--base", revision)?, side)?;
    Ok(base
        .ok_or_else(|| format!("it finds no merge base with {}", Printable(revision.as_bytes()))))
}

fn named_commit(git: &Git, flag: &str, revision: &OsStr) -> Result<String> {
    git.commit(revision)?.ok_or_else(|| {
        let shown = Printable(revision.as_bytes());
        Error::input(format_args!("{flag}: git has no commit called `{shown}`"))
            .hint("check the name; a shallow clone must fetch it first")
    })
}

fn since(project: &Project, git: &Git, commit: &str, side: &Side) -> Result<Paths> {
    let untracked = || if *side == Side::WorkingTree { git.untracked() } else { Ok(Vec::new()) };
    let (found, untracked) = threads::both(|| git.differing(commit, side), untracked);
    let (mut found, untracked) = (found?, untracked?.into_iter());
    let mut build_trees = HashMap::new();
    found.extend(untracked.filter(|path| !is_by_product(project, git, path, &mut build_trees)));
    found.iter().map(|path| project.relative(&git.top.join(disk::path(path)))).collect()
}

/// Whether an untracked path is this command's own file or lies in a build tree or a virtual
/// environment, and so is no part of the change even if nobody told git to ignore it.
fn is_by_product(
    project: &Project,
    git: &Git,
    path: &[u8],
    build_trees: &mut HashMap<PathBuf, bool>,
) -> bool {
    let path = git.top.join(disk::path(path));
    project.own_files.contains(&path)
        || testsift_core::baseline::is_draft(disk::bytes(&path))
        || path.ancestors().skip(1).take_while(|dir| !project.root.starts_with(dir)).any(|dir| {
            *build_trees.entry(dir.to_owned()).or_insert_with(|| {
                dir.join("pyvenv.cfg").is_file()
                    || dir.join("CMakeCache.txt").is_file() && !dir.join("CMakeLists.txt").exists()
            })
        })
}

fn listed(project: &Project, args: &ChangeArgs) -> Result<Paths> {
    let mut typed: Vec<Vec<u8>> = Vec::new();
    if let Some(file) = &args.changed_files {
        let text = disk::read_text(file, MAX_LIST_BYTES)?;
        path_list::read(&text, |path| typed.push(path.to_vec()))
            .map_err(|error| Error::in_file(file, &text, error))?;
    }
    for argument in &args.changed {
        path_list::read(argument.as_bytes(), |path| typed.push(path.to_vec()))
            .map_err(|error| Error::in_file(Path::new("--changed"), argument.as_bytes(), error))?;
    }
    typed.iter().map(|path| project.relative(&locate(&project.root, path))).collect()
}

/// The absolute path that someone meant by `typed`.
fn locate(root: &Path, typed: &[u8]) -> PathBuf {
    let mut meant = root.join(disk::path(typed));
    // Stray blanks and Windows separators are part of the name only if such a file exists.
    let tidy: Vec<u8> =
        typed.trim_ascii().iter().map(|&b| if b == b'\\' { b'/' } else { b }).collect();
    if tidy != typed && meant.symlink_metadata().is_err() {
        meant = root.join(disk::path(&tidy));
    }
    // The root has its links resolved, so an absolute path may spell it differently.
    match (meant.parent(), meant.file_name()) {
        (Some(parent), Some(name)) if path::is_absolute(&tidy) && !meant.starts_with(root) => {
            disk::resolve(parent).join(name)
        }
        _ => meant,
    }
}

fn split(paths: &[u8]) -> impl Iterator<Item = &[u8]> {
    paths.split_inclusive(|&b| b == 0).map(|path| path.strip_suffix(b"\0").unwrap_or(path))
}

pub(crate) fn join(paths: Paths) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.into_iter().chain([0])).collect()
}
