//! What `testsift spx apply`, `plan` and `execute` print. It is written here so that the CLI and a
//! board give the same bytes.

use super::{Base, CandidateTestPolicy, ProjectCandidate};
use crate::sink::Sink;
use crate::spx::{Cancelled, Diagnostic, Failure, Report, Run, Severity, Source};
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
            Command::Diff => {
                warn_of_reformatting(&candidate, report);
                candidate.write_diff(sink);
            }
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

/// A diff is taken against canonical text, so `patch` would not find its lines in any other.
fn warn_of_reformatting(candidate: &ProjectCandidate<'_>, report: Report<'_>) {
    let draft = &candidate.state.draft;
    for file in draft.changed_files().filter(|&file| !draft.text(draft.file(file).base).is_empty())
    {
        let path = draft.source(file).path;
        let message =
            format_args!("{path} is not in canonical form; the diff starts from that form");
        let warning = Diagnostic::error("SPX-G170", &message).help("`testsift spx fmt` writes it");
        report(&Diagnostic { severity: Severity::Warning, ..warning });
    }
}
