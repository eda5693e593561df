//! What `testsift spx apply`, `plan` and `execute` print. It is written here so that the CLI and a
//! board give the same bytes.

use super::{Base, CandidateTestPolicy, ProjectCandidate};
use crate::sink::Sink;
use crate::spx::{Cancelled, Failure, Report, Run, Source};
use crate::storage::Arena;

/// A job on a project and a file of intentions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// Prints the diff.
    Diff,
    /// Prints the candidate report.
    Report,
    /// Prints the test plan.
    Plan,
    /// Runs the tests and prints the test report.
    Execute(CandidateTestPolicy),
}

impl Command {
    /// Applies `intents`, a JSON array, and does the job. Nothing is printed unless all of it can
    /// be. The result says whether the tests passed; a job that runs none has.
    pub fn run(
        self,
        base: Base<'_>,
        intents: Source<'_>,
        cancelled: Cancelled<'_>,
        arena: &mut Arena<'_>,
        report: Report<'_>,
        sink: &mut dyn Sink,
    ) -> Result<Run<bool>, Failure> {
        let arena = &mut arena.scratch();
        let Some(candidate) =
            ProjectCandidate::derive_until(base, intents, cancelled, arena, report)?
        else {
            return Ok(super::execute::cancelled_at_once());
        };
        let digest = candidate.digest();
        match self {
            Command::Diff => candidate.write_diff(sink),
            Command::Report => candidate.write_report(sink),
            Command::Plan => candidate.test_plan(digest, report)?.write_json(sink),
            Command::Execute(policy) => {
                let run = candidate
                    .execute_tests_cancellable(digest, &policy, cancelled, arena, report)?;
                return Ok(run.map(|tests| {
                    tests.write_json(sink);
                    tests.passed()
                }));
            }
        }
        Ok(Run::Finished(true))
    }
}
