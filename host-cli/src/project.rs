//! Finds the project: its root, its repository and its configuration.

use std::path::{Path, PathBuf};

use testsift_core::{declare, path};

use crate::args::{EvidenceArgs, QueryArgs};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::git::{Git, Side};
use crate::term::{self, shown};
use crate::{disk, ecosystem};

pub(crate) struct Project {
    /// Absolute, with symbolic links resolved.
    pub(crate) root: PathBuf,
    pub(crate) git: Option<Git>,
    /// The state of the sources that the command is about.
    pub(crate) side: Side,
    pub(crate) config: Config,
    pub(crate) evidence: EvidenceArgs,
    /// Files that this command reads or writes. Being untracked does not make them a change.
    pub(crate) own_files: Vec<PathBuf>,
}

impl Project {
    pub(crate) fn find(evidence: &EvidenceArgs) -> Result<Self> {
        let root = match &evidence.project_root {
            Some(root) => root.join(".").canonicalize().on("cannot open the project root", root)?,
            None => default_root(evidence)?,
        };
        term::detail(format_args!("project root: {}", shown(&root)));
        let mut project = Project {
            git: Git::around(&root),
            side: Side::WorkingTree,
            config: Config::load(&root)?,
            evidence: evidence.clone(),
            own_files: Vec::new(),
            root,
        };
        project.own([&evidence.ctest_info, &evidence.dep_list]);
        Ok(project)
    }

    pub(crate) fn for_query(query: &QueryArgs) -> Result<Self> {
        let mut project = Project::find(&query.evidence)?;
        project.own([&query.snapshot, &query.change.baseline]);
        match &project.git {
            Some(git) => project.side = crate::change::side(git, &query.change)?,
            None if query.change.staged || query.change.commit.is_some() => {
                return Err(Error::usage("--staged and --commit need a git repository"));
            }
            None => {}
        }
        Ok(project)
    }

    /// Adds to [`own_files`](Project::own_files).
    pub(crate) fn own<'a>(&mut self, files: impl IntoIterator<Item = &'a Option<PathBuf>>) {
        self.own_files.extend(files.into_iter().flatten().map(|file| disk::resolve(file)));
    }

    /// The normal path from the root to the absolute `file`.
    pub(crate) fn relative(&self, file: &Path) -> Result<Vec<u8>> {
        path::PathBuf::join(b"", disk::bytes(file))
            .and_then(|file| path::PathBuf::relative(disk::bytes(&self.root), &file))
            .map(|relative| relative.to_vec())
            .ok_or_else(|| Error::input(format_args!("this path is too long: {}", shown(file))))
    }
}

/// The nearest directory with a `testsift.toml`; else the project that the current directory is
/// in; else the top of the repository, or the current directory itself.
fn default_root(evidence: &EvidenceArgs) -> Result<PathBuf> {
    let here = Path::new(".").canonicalize().on("cannot open", Path::new("."))?;
    let top = Git::around(&here).map(|git| git.top);
    let within = |dir: &&Path| top.as_ref().is_none_or(|top| dir.starts_with(top));
    let candidates: Vec<&Path> = here.ancestors().take_while(within).collect();
    let configured = candidates.iter().find(|dir| dir.join(declare::FILE_NAME).is_file());
    let root =
        configured.map(|dir| dir.to_path_buf()).or_else(|| ecosystem::root(&candidates, evidence));
    Ok(root.or(top).unwrap_or(here))
}
