//! Lists CTest's tests, and runs exactly some of them.
//!
//! Tests are chosen by number, from a file. `-R` cannot do it: names repeat, and when its pattern
//! gets too long CTest runs nothing and reports success.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use testsift_core::cmake;
use testsift_core::graph::Runner;
use testsift_core::outcome::Status;
use testsift_core::sink::Printable;

use super::results::{self, Line, Watcher};
use super::tree::Tree;
use crate::error::{Context, Error, Result};
use crate::process::{self, End};
use crate::run::{Chosen, Fault, Part, Progress};
use crate::term;

/// How long tests get to release their boards after an interrupt.
const GRACE: Duration = Duration::from_secs(10);

/// Options that would make CTest run other tests than the numbers say, or hide its results.
const SHORT_CONFLICTS: [&str; 9] = ["-R", "-E", "-L", "-I", "-U", "-N", "-C", "-S", "-F"];
const LONG_CONFLICTS: [&str; 14] = [
    "--tests-",
    "--exclude-",
    "--label-regex",
    "--label-exclude",
    "--union",
    "--show-only",
    "--rerun-failed",
    "--out-of-date",
    "--fixture-exclude",
    "--build-config",
    "--test-dir",
    "--preset",
    "--script",
    "--output-junit",
];

pub(super) fn check_arguments(arguments: &[OsString]) -> Result<()> {
    let conflicts = |argument: &&[u8]| {
        SHORT_CONFLICTS
            .iter()
            .chain(&LONG_CONFLICTS)
            .any(|option| argument.starts_with(option.as_bytes()))
    };
    match arguments.iter().map(|argument| argument.as_encoded_bytes()).find(conflicts) {
        None => Ok(()),
        Some(argument) => Err(Error::usage(format_args!(
            "CTest's `{}` would change which tests run, or how they are reported",
            Printable(argument)
        ))
        .hint("testsift has --all, --shard, --configuration and --junit for that")),
    }
}

/// CTest's listing, or why there is none.
pub(super) fn list(tree: &Tree) -> Result<Vec<u8>, String> {
    if !tree.root.is_dir() {
        return Err("there is no build tree; `testsift init` configures one".into());
    }
    let mut ctest = command(tree);
    ctest.arg("--show-only=json-v1").stdin(Stdio::null());
    term::detail(format_args!("running {ctest:?}"));
    let output = ctest.output().map_err(|error| format!("cannot start ctest: {error}"))?;
    if !output.status.success() {
        term::eprint(|sink| sink.put(&output.stderr));
        return Err(format!("ctest --show-only failed with {}", output.status));
    }
    Ok(output.stdout)
}

pub(super) fn run(
    tree: &Tree,
    listing: &[u8],
    tests: &[Chosen],
    arguments: &[OsString],
) -> Result<Part> {
    let mut part = Part::new(Runner::CTest, tests);
    let Some(numbered) = numbers(listing, tests) else {
        return Ok(part
            .with_fault(Fault::new("result_mismatch", "CTest does not list every selected test")));
    };
    let scratch = tempfile::tempdir().on("cannot create a directory in", Path::new("TMPDIR"))?;
    let (choice, report) = (scratch.path().join("tests"), scratch.path().join("junit.xml"));
    let list: String = numbered.iter().map(|(number, _)| format!(",{number}")).collect();
    std::fs::write(&choice, format!("0,0,0{list}\n")).on("cannot write", &choice)?;

    let mut ctest = command(tree);
    ctest.arg("-I").arg(&choice).arg("--output-junit").arg(&report);
    ctest
        .args(["--no-tests=error", "--output-on-failure"])
        .args(arguments)
        .env_remove("CLICOLOR_FORCE");
    let (mut watcher, progress) = (Watcher::new(&numbered), Progress::new(numbered.len()));
    let end = process::supervise(ctest, GRACE, |line| {
        line.inspect(|line| match watcher.see(line) {
            Line::Started(name) => progress.started(name),
            Line::Finished(result) => progress.finished(result),
            Line::Output => progress.output(line),
            Line::Nothing => {}
        });
        true
    });
    let reported = results::read_junit(&report);
    let has_report = reported.is_some();
    let (results, unexpected) =
        results::reconcile(&numbered, reported.unwrap_or(watcher.into_results()));
    part.results = results;
    let all_well =
        part.results.iter().all(|result| matches!(result.status, Status::Passed | Status::Skipped));
    part.fault = match (end, unexpected) {
        (Ok(End::Interrupted), _) => Some(Fault::interrupted()),
        (Err(error), _) => {
            Some(Fault::new("runner_failed", format_args!("cannot start ctest: {error}")))
        }
        _ if !has_report => Some(Fault::new(
            "runner_failed",
            "CTest left no report; version 3.21 or later is needed",
        )),
        (_, Some(name)) => Some(Fault::new(
            "result_mismatch",
            format_args!("CTest also ran {name}, which was not selected"),
        )),
        // With every test disabled, CTest itself complains that none ran.
        (Ok(end), _) if end != End::Exited(0) && all_well && part.count(Status::Passed) > 0 => {
            Some(Fault::new("result_mismatch", "CTest failed although no test did"))
        }
        _ => None,
    };
    Ok(part)
}

fn command(tree: &Tree) -> Command {
    let mut ctest = tree.tool("ctest");
    ctest.current_dir(&tree.root).args(tree.configuration.iter().flat_map(|name| ["-C", name]));
    ctest
}

/// The number and the name of each of `tests`, in CTest's order. `None` if one is not listed.
fn numbers(listing: &[u8], tests: &[Chosen]) -> Option<Vec<(usize, Vec<u8>)>> {
    let mut listed: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
    let mut next = 1..;
    cmake::read_listing(listing, |test| {
        listed.entry(test.name.bytes().collect()).or_default().extend(next.next())
    })
    .ok()?;
    let number = |test: &Chosen| {
        Some((*listed.get(&test.name)?.get(test.occurrence as usize)?, test.name.clone()))
    };
    let mut numbered = tests.iter().map(number).collect::<Option<Vec<_>>>()?;
    numbered.sort();
    Some(numbered)
}
