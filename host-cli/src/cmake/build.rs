//! Brings a build tree up to date, including the steps that its build tool would leave stale.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use testsift_core::cmake::Finding;
use testsift_core::declare::Lifetime;
use testsift_core::graph::Builder;
use testsift_core::profile::Profile;

use super::tree::Tree;
use super::{CMake, ctest};
use crate::ecosystem::Job;
use crate::error::{Context, Result};
use crate::memory::Memory;
use crate::process::{self, End};
use crate::run::Fault;
use crate::term::shown;
use crate::{disk, term};

/// Each round can reveal more to do: a tool is rebuilt, then what it generates, and so on.
const MAX_ROUNDS: usize = 8;

/// What the evidence says is still to be done after a build.
#[derive(Default)]
struct Chores {
    reconfigure: bool,
    /// Outputs to make again, each with the input that the build tool misses.
    missed: BTreeMap<PathBuf, String>,
    /// Targets that tests need and the default build leaves out.
    targets: BTreeSet<Vec<u8>>,
}

impl CMake {
    /// The inner error says why the build cannot be tested.
    pub(super) fn bring_up_to_date(&mut self, job: Job<'_>) -> Result<Result<(), Fault>> {
        let mut done = Chores::default();
        if !self.tree.is_configured() && !job.project.root.join("CMakeLists.txt").is_file() {
            return Ok(Err(Fault::new("build_failed", "the build tree has not been configured")));
        }
        self.tree.ask_for_reply()?;
        let Some(_turn) = wait_for_turn(&self.tree)? else { return Ok(Err(Fault::interrupted())) };
        self.tree.refresh()?;
        let mut todo = Chores { reconfigure: !self.tree.is_configured(), ..Chores::default() };
        for _ in 0..MAX_ROUNDS {
            done.reconfigure |= todo.reconfigure;
            done.targets.append(&mut todo.targets);
            if let Err(fault) = self.work(&todo, &done.targets) {
                return Ok(Err(fault));
            }
            done.missed.append(&mut todo.missed);
            self.tree.refresh()?;
            self.listing = Some(ctest::list(&self.tree));

            // A step that still looks stale after it was forced has written its own input.
            todo = self.chores(job)?;
            todo.reconfigure &= !done.reconfigure;
            todo.missed.retain(|output, _| !done.missed.contains_key(output));
            todo.targets.retain(|target| !done.targets.contains(target));
            if !todo.reconfigure && todo.missed.is_empty() && todo.targets.is_empty() {
                return Ok(Ok(()));
            }
        }
        Ok(Err(Fault::new("stale_build", "the build does not settle")))
    }

    fn work(&self, chores: &Chores, targets: &BTreeSet<Vec<u8>>) -> Result<(), Fault> {
        if chores.reconfigure {
            configure(&self.tree)?;
        }
        for (output, input) in &chores.missed {
            // Only files in a separate build tree are certain to be nobody's work.
            let name = output
                .strip_prefix(&self.tree.root)
                .ok()
                .filter(|_| !self.tree.sources.starts_with(&self.tree.root) || is_compiled(output));
            let Some(name) =
                name.filter(|_| std::fs::remove_file(output).is_ok() || !output.exists())
            else {
                let name = shown(output.file_name().unwrap_or_default().as_ref());
                return Err(Fault::new(
                    "stale_build",
                    format_args!(
                        "{name} is older than {input}, and the build will not make it again"
                    ),
                ));
            };
            term::note(format_args!("Forcing {}: the build tool misses {input}", shown(name)));
        }
        let mut build = self.tree.tool("cmake");
        build.arg("--build").arg(&self.tree.root);
        build.args(self.tree.configuration.iter().flat_map(|name| ["--config", name]));
        if std::env::var_os("CMAKE_BUILD_PARALLEL_LEVEL").is_none()
            && !self.tree.root.join("build.ninja").exists()
        {
            build
                .arg("--parallel")
                .arg(std::thread::available_parallelism().map_or(1, usize::from).to_string());
        }
        if !targets.is_empty() {
            build
                .args(["--target", "all"])
                .args(targets.iter().map(|target| OsStr::from_bytes(target)));
        }
        show(build, "build")
    }

    fn chores(&mut self, job: Job<'_>) -> Result<Chores> {
        let mut memory = Memory::new(Profile::Host)?;
        let mut arena = memory.arena();
        let mut graph = Builder::new(&mut arena)?;
        let (mut chores, mut optional) = (Chores::default(), BTreeSet::new());
        let read = self.read(job, &mut graph, arena, None, &mut |finding| match finding {
            Finding::Missed { output, input } => {
                _ = chores.missed.insert(disk::path(output).into(), input.to_string())
            }
            Finding::Reconfigure => chores.reconfigure = true,
            Finding::Optional(target) => _ = optional.insert(target.to_vec()),
            _ => {}
        });
        // With a full table every test runs, on what the build tool itself has made.
        read.and_then(|()| Ok(graph.declare(&job.project.config.declarations(), Lifetime::Live)?))
            .or_else(|error| error.full().map(drop).ok_or(error))?;
        chores.targets =
            graph.needed_targets().filter(|name| optional.contains(*name)).map(Vec::from).collect();
        Ok(chores)
    }
}

/// Locks the tree until the file is dropped, since two builds at once spoil each other's outputs.
/// `None` if we were interrupted while waiting.
fn wait_for_turn(tree: &Tree) -> Result<Option<File>> {
    let root = File::open(&tree.root).on("cannot open", &tree.root)?;
    let is_taken = || flock(&root, FlockOperation::NonBlockingLockExclusive) == Err(Errno::AGAIN);
    if is_taken() {
        term::note(format_args!("Waiting for another run to build {}", shown(&tree.root)));
        while is_taken() {
            if process::was_interrupted() {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    Ok(Some(root))
}

/// Whether a file is what a compiler or a linker wrote.
fn is_compiled(file: &std::path::Path) -> bool {
    let mut magic = [0; 4];
    let read =
        File::open(file).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic));
    read.is_ok() && matches!(&magic, b"\x7fELF" | b"!<ar")
}

pub(super) fn configure(tree: &Tree) -> Result<(), Fault> {
    let mut cmake = tree.tool("cmake");
    if !tree.is_configured() {
        cmake.arg("-S").arg(&tree.sources).arg("-B");
    }
    cmake.arg(&tree.root);
    show(cmake, "configure")
}

/// Runs a step of the build with its output on stderr.
fn show(mut command: Command, step: &str) -> Result<(), Fault> {
    if std::io::stderr().is_terminal() {
        command.env("CLICOLOR_FORCE", "1");
    }
    let end = process::supervise(command, Duration::from_secs(5), |line| {
        line.inspect(|line| term::eprint(|sink| sink.put(line)));
        true
    });
    match end {
        Ok(End::Exited(0)) => Ok(()),
        Ok(End::Interrupted) => Err(Fault::interrupted()),
        Ok(_) => Err(Fault::new("build_failed", format_args!("CMake's {step} step failed"))),
        Err(error) => Err(Fault::new("build_failed", format_args!("cannot start cmake: {error}"))),
    }
}
