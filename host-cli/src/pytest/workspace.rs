//! A private directory for one project's run: the hook, and a fresh copy of the after-state.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use testsift_core::digest::{Digest, Hasher};
use testsift_core::path;
use testsift_core::python::session::Outcome;
use testsift_core::sink::Printable;

use super::record::Stop;
use super::settings::Limits;
use super::state::{self, Entry, State};
use crate::{disk, process};

const STATE_DOMAIN: &str = "testsift.pytest.state.v1";
const CHUNK_BYTES: u64 = 1 << 20;
const HOOK: [(&str, &str); 3] = [
    ("testsift_launch.py", include_str!("hook/testsift_launch.py")),
    ("testsift_hook.py", include_str!("hook/testsift_hook.py")),
    ("pytest.ini", "[pytest]\n"),
];

pub(super) struct Workspace {
    /// Removes everything even if we panic.
    top: tempfile::TempDir,
    /// The hook, the manifest and the report.
    pub(super) runtime: PathBuf,
    /// The copy of the project root. It keeps the root's name, which may be a package's.
    pub(super) root: PathBuf,
}

/// What a copy holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub(super) digest: Digest,
    pub(super) files: u64,
    pub(super) bytes: u64,
}

impl Workspace {
    pub(super) fn create(original: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let top = tempfile::Builder::new().prefix("testsift-").permissions(private).tempdir()?;
        let real = top.path().canonicalize()?;
        let root = real.join("copy").join(original.file_name().unwrap_or("root".as_ref()));
        let runtime = real.join("run");
        fs::create_dir(&runtime)?;
        Ok(Workspace { top, runtime, root })
    }

    pub(super) fn launcher(&self) -> PathBuf {
        self.runtime.join(HOOK[0].0)
    }

    /// Settings for a project that has none, so that pytest does not look above the workspace.
    pub(super) fn empty_settings(&self) -> PathBuf {
        self.runtime.join(HOOK[2].0)
    }

    /// Replaces all that an earlier stage could have touched with a fresh copy of `state`. Each copy
    /// has the same path, so that a test id made from `__file__` is the same in both stages.
    pub(super) fn refill(&self, state: &State, limits: &Limits) -> Result<Fingerprint, Stop> {
        for directory in [self.root.parent().unwrap_or(&self.root), &self.runtime] {
            if directory.symlink_metadata().is_ok() {
                remove(directory)
                    .map_err(|error| Stop::new(Outcome::CleanupFailed, error.kind()))?;
            }
        }
        fs::create_dir_all(&self.root)?;
        fs::create_dir(&self.runtime)?;
        HOOK.iter().try_for_each(|(name, text)| fs::write(self.runtime.join(name), text))?;

        let files = state.entries.len() as u64;
        if files > limits.workspace_files.get() {
            return Err(Stop::limit(Outcome::WorkspaceFileLimit, limits));
        }
        let (mut hasher, mut bytes) = (Hasher::new(STATE_DOMAIN), 0);
        for (file, entry) in &state.entries {
            if process::was_interrupted() {
                return Err(Outcome::Cancelled.into());
            }
            let room = limits.workspace_bytes.get() - bytes;
            let copied = self.copy(state, file, entry, room)?;
            let (digest, size) = copied.ok_or(Stop::limit(Outcome::WorkspaceByteLimit, limits))?;
            (hasher, bytes) = (hasher.part(file).part(&digest.0), bytes + size);
        }
        self.link(state)?;
        Ok(Fingerprint { digest: hasher.finish(), files, bytes })
    }

    /// Returns the entry's digest and its size, or `None` if it has more than `room` bytes.
    fn copy(
        &self,
        state: &State,
        file: &[u8],
        entry: &Entry,
        room: u64,
    ) -> Result<Option<(Digest, u64)>, Stop> {
        let refuse = |outcome| Stop::new(outcome, Printable(file));
        if file.split(|&byte| byte == b'/').any(|part| matches!(part, b"" | b"." | b"..")) {
            return Err(refuse(Outcome::UnsafePath));
        }
        fs::create_dir_all(self.root.join(disk::path(path::parent(file))))?;
        let mode = match entry {
            Entry::File(mode) => *mode,
            Entry::Blob(blob) => blob.permissions(),
            Entry::Special => return Err(refuse(Outcome::SpecialFile)),
            Entry::Link(text) => {
                let target = state.target(file, text).ok_or_else(|| unsafe_link(file))?;
                return Ok(Some((Digest::of(STATE_DOMAIN, &[b"link", &target]), 0)));
            }
        };
        let mut copy = File::create_new(self.root.join(disk::path(file)))?;
        copy.set_permissions(Permissions::from_mode(mode))?;
        let copied = state.open(file, entry, |size, content| {
            if size > room {
                return Ok(None);
            }
            // Git records no more of a mode than this, so every kind of state agrees.
            let kind: &[u8] = if mode & 0o100 == 0 { b"file" } else { b"program" };
            let (mut hasher, mut chunk) = (Hasher::new(STATE_DOMAIN).part(kind), Vec::new());
            let mut content = content.take(size);
            while content.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
                copy.write_all(&chunk)?;
                hasher = hasher.part(&chunk);
                chunk.clear();
            }
            let is_whole = content.limit() == 0;
            is_whole.then(|| Some((hasher.finish(), size))).ok_or(io::ErrorKind::NotFound.into())
        });
        copied.map_err(|error| match state::is_absence(&error) {
            true => refuse(Outcome::StateChanged),
            false => {
                Stop::new(Outcome::WorkspaceError, format!("{}: {}", Printable(file), error.kind()))
            }
        })
    }

    /// Links come last, so that nothing is ever written through one.
    fn link(&self, state: &State) -> Result<(), Stop> {
        let links = state.entries.iter().filter_map(|(file, entry)| match entry {
            Entry::Link(text) => Some((file, text, self.root.join(disk::path(file)))),
            _ => None,
        });
        for (file, text, copy) in links.clone() {
            let inner = text.strip_prefix(&state.root).map(|inner| self.root.join(inner));
            symlink(inner.as_ref().unwrap_or(text), copy).map_err(|_| unsafe_link(file))?;
        }
        // A link that stays inside by its text can still leave by way of another.
        match { links }.find(|(.., copy)| !disk::resolve(copy).starts_with(&self.root)) {
            Some((file, ..)) => Err(unsafe_link(file)),
            None => Ok(()),
        }
    }

    /// Copies the files that tests added to the workspace into `directory`.
    pub(super) fn keep_new_files(&self, state: &State, directory: &Path) -> io::Result<()> {
        let walk = walkdir::WalkDir::new(&self.root).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".pytest_cache").flatten() {
            let inner = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            if entry.file_type().is_file() && !state.entries.contains_key(disk::bytes(inner)) {
                let kept = directory.join(inner);
                fs::create_dir_all(kept.parent().unwrap_or(directory))?;
                fs::copy(entry.path(), kept)?;
            }
        }
        Ok(())
    }

    /// Fails if anything may be left, as when a test has moved the directory.
    pub(super) fn remove(self) -> io::Result<()> {
        remove(&self.top.keep())
    }
}

fn unsafe_link(file: &[u8]) -> Stop {
    Stop::new(Outcome::UnsafeLink, format!("{}; pytest.omit leaves it out", Printable(file)))
}

/// Removes a directory, even if tests took the permissions from parts of it.
fn remove(top: &Path) -> io::Result<()> {
    if fs::remove_dir_all(top).is_ok() {
        return Ok(());
    }
    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        fs::set_permissions(&directory, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(directory)?.flatten();
        let is_directory = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        pending.extend(entries.filter(is_directory).map(|entry| entry.path()));
    }
    fs::remove_dir_all(top)
}
