//! What we ask of git. Paths come back relative to the top of the repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use testsift_core::sink::Printable;

use crate::error::{Error, Result};
use crate::term;

/// A git working tree.
pub(crate) struct Git {
    pub(crate) top: PathBuf,
}

/// What a commit is compared with.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Side {
    WorkingTree,
    Index,
    /// The commit with this full name.
    Commit(String),
}

impl Git {
    /// The working tree that holds `directory`. Starts no process.
    pub(crate) fn around(directory: &Path) -> Option<Self> {
        let top = directory.ancestors().find(|dir| dir.join(".git").exists())?;
        Some(Git { top: top.to_owned() })
    }

    /// The full name of the commit that `revision` stands for, if git has it.
    pub(crate) fn commit(&self, revision: &OsStr) -> Result<Option<String>> {
        let mut revision = revision.to_owned();
        revision.push("^{commit}");
        self.line(self.git(["rev-parse", "--verify", "--quiet", "--end-of-options"]).arg(revision))
    }

    /// The best common ancestor of `commit` and the history of `side`, if that reaches it.
    pub(crate) fn merge_base(&self, commit: &str, side: &Side) -> Result<Option<String>> {
        let tip = if let Side::Commit(tip) = side { tip } else { "HEAD" };
        self.line(&mut self.git(["merge-base", commit, tip]))
    }

    /// The tracked paths that differ between `commit` and `side`. A rename gives both names.
    pub(crate) fn differing(&self, commit: &str, side: &Side) -> Result<Vec<Vec<u8>>> {
        let mut diff = self.git(["diff", "--name-only", "-z", "--no-renames", "--no-relative"]);
        diff.args(["--no-ext-diff", "--ignore-submodules=none"]);
        match side {
            Side::WorkingTree => diff.arg(commit),
            Side::Index => diff.args(["--cached", commit]),
            Side::Commit(tip) => diff.args([commit, tip]),
        };
        self.paths(diff.arg("--"))
    }

    /// The paths that are neither tracked nor ignored.
    pub(crate) fn untracked(&self) -> Result<Vec<Vec<u8>>> {
        self.paths(&mut self.git(["ls-files", "-z", "--others", "--exclude-standard"]))
    }

    /// A git command that runs at the top of the working tree.
    pub(crate) fn git<const N: usize>(&self, args: [&str; N]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.top).stdin(Stdio::null()).arg("--no-optional-locks").args(args);
        command
    }

    /// What `command` prints, or `None` if it answers "no" with status 1.
    pub(crate) fn output(&self, command: &mut Command) -> Result<Option<Vec<u8>>> {
        term::detail(format_args!("running {command:?}"));
        let output = command.output().map_err(|error| {
            Error::input(format_args!("cannot start git: {error}"))
                .hint("install git, or give the change with --changed-files")
        })?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => {
                let complaint = output.stderr.split(|&b| b == b'\n').next().unwrap_or_default();
                Err(Error::input(format_args!("git failed: {}", Printable(complaint))))
            }
        }
    }

    fn line(&self, command: &mut Command) -> Result<Option<String>> {
        Ok(self
            .output(command)?
            .map(|line| String::from_utf8_lossy(line.trim_ascii()).into_owned()))
    }

    /// The NUL-ended records that `command` prints.
    pub(crate) fn paths(&self, command: &mut Command) -> Result<Vec<Vec<u8>>> {
        let list = self.output(command)?.ok_or_else(|| Error::input("git could not list paths"))?;
        Ok(list.split(|&b| b == 0).filter(|path| !path.is_empty()).map(Vec::from).collect())
    }
}
