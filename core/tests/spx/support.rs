//! Text in, text out.

use testsift_core::profile::Profile;
use testsift_core::sink::Sink;
use testsift_core::spx::syntax::{Comments, Syntax};
use testsift_core::spx::{Failure, Report, Severity, Source};
use testsift_core::storage::Arena;

pub(crate) fn text(write: impl FnOnce(&mut dyn Sink)) -> String {
    let mut bytes = Vec::new();
    write(&mut |more: &[u8]| bytes.extend_from_slice(more));
    String::from_utf8(bytes).unwrap()
}

/// Runs `work` and returns its result, or one line for each error.
pub(crate) fn attempt<T>(
    profile: Profile,
    work: impl FnOnce(Arena<'_>, Report<'_>) -> Result<T, Failure>,
) -> Result<T, String> {
    // Lent memory need not be zeroed, so the small profiles get it dirty.
    let mut memory = match profile {
        Profile::Host => vec![0; 256 << 20],
        _ => vec![0xa5; profile.memory_bytes()],
    };
    let mut errors = Vec::new();
    let result = work(Arena::new(&mut memory, profile), &mut |diagnostic| {
        if diagnostic.severity == Severity::Error {
            errors.push(diagnostic.to_string());
        }
    });
    assert_eq!(errors.is_empty(), !matches!(result, Err(Failure::Rejected)), "{errors:?}");
    result.map_err(|failure| match failure {
        Failure::Rejected => errors.join("\n"),
        Failure::Full(full) => full.to_string(),
    })
}

pub(crate) fn parsed<T>(source: &str, read: impl FnOnce(Syntax<'_>) -> T) -> Result<T, String> {
    attempt(Profile::Appliance, |mut arena, report| {
        Syntax::parse(Source { path: "a.spx", text: source }, &mut arena.scratch(), report)
            .map(read)
    })
}

pub(crate) fn formatted(source: &str) -> Result<String, String> {
    parsed(source, |syntax| text(|sink| syntax.format(Comments::Keep, sink)))
}

/// Asserts that the first error has `code`, given without its prefix.
#[track_caller]
pub(crate) fn assert_code<T: std::fmt::Debug>(result: Result<T, String>, code: &str, input: &str) {
    let errors = result.expect_err(input);
    assert!(errors.starts_with(&format!("error[SPX-{code}]")), "{input}\nwanted {code}: {errors}");
}
