//! Reports that the real hook would not write, or that were damaged on the way.

use testsift_core::profile::Profile;
use testsift_core::python::session::{Expectation, Outcome, Session, Stage};
use testsift_core::storage::Arena;

/// Spells out events such as `collected a`, `call a failed` and `finish 0 1`, which `;` separates.
fn report(events: &str) -> String {
    let line = |(number, event): (usize, &str)| {
        let fields = match event.split_whitespace().collect::<Vec<_>>()[..] {
            ["start"] => r#""start","3.11.0""#.into(),
            ["collected", id] => format!(r#""collected","{id}","t.py""#),
            ["finish", status, count] => format!(r#""finish",{status},{count},0"#),
            [phase, id] => format!(r#""report","{id}","{phase}","passed",false,1,"""#),
            [phase, id, result] => format!(r#""report","{id}","{phase}","{result}",false,1,"""#),
            _ => panic!("{event}"),
        };
        format!("[{number},{fields}]\n")
    };
    events.split(';').enumerate().map(line).collect()
}

/// Judges an execution that exited with 0, after a collection of `a` twice and `b` once.
fn judge(execution: &[u8]) -> Outcome {
    let collection = report(&format!("{COLLECTED}; finish 0 3"));
    let mut memory = vec![0; Profile::Mcu.memory_bytes()];
    let mut arena = Arena::new(&mut memory, Profile::Mcu);
    let expect = |stage| Expectation { stage, candidates: None, max_ids: 9, max_id_bytes: 99 };
    let mut first = Session::new(&mut arena).unwrap();
    first.read(collection.as_bytes(), &expect(Stage::Collection), arena.scratch(), &mut |_| {});
    assert_eq!(first.outcome(Stage::Collection, 0).0, Outcome::Passed);
    let (mut second, stage) = (Session::new(&mut arena).unwrap(), Stage::Execution(&first));
    second.read(execution, &expect(stage), arena.scratch(), &mut |_| {});
    second.outcome(stage, 0).0
}

const COLLECTED: &str = "start; collected a; collected b; collected a";
const A: &str = "setup a; call a; teardown a";
const B: &str = "setup b; call b; teardown b";

#[test]
fn each_fault_has_its_type() {
    let cases = [
        (format!("{B}; {A}; {A}; finish 0 3"), Outcome::Passed),
        (format!("{A}; {B}; finish 0 3"), Outcome::NotRun),
        (format!("{A}; {A}; setup b; call b; finish 0 3"), Outcome::NotRun),
        (format!("{A}; {B}; {B}; finish 0 3"), Outcome::DuplicateEvent),
        (format!("{A}; {A}; {B}; finish 0 3; finish 0 3"), Outcome::DuplicateEvent),
        ("setup a; call a; call a".into(), Outcome::DuplicateEvent),
        ("setup a; call b".into(), Outcome::ProtocolError),
        ("call a".into(), Outcome::ProtocolError),
        (format!("{A}; collected c"), Outcome::ProtocolError),
        ("setup c".into(), Outcome::UnknownEvent),
        ("setup a sideways".into(), Outcome::UnknownEvent),
        (format!("{A}; {A}; {B}; finish 0 4"), Outcome::CountMismatch),
        (format!("{A}; {A}; {B}; finish 1 3"), Outcome::ExitMismatch),
        (
            format!("{A}; {A}; setup b; subtest b failed; call b; teardown b; finish 0 3"),
            Outcome::Failed,
        ),
        (format!("{A}; {A}; setup b; call b failed; finish 0 3"), Outcome::NotRun),
        (format!("{A}; {A}; setup b; call b rerun; teardown b; finish 0 3"), Outcome::NotRun),
        ("collected b; finish 0 4".into(), Outcome::IdDrift),
    ];
    for (events, expected) in cases {
        assert_eq!(
            judge(report(&format!("{COLLECTED}; {events}")).as_bytes()),
            expected,
            "{events}"
        );
    }
    let swapped = report("start; collected a; collected b; collected b; finish 0 3");
    assert_eq!(judge(swapped.as_bytes()), Outcome::IdDrift);
}

#[test]
fn no_cut_and_no_lost_or_repeated_line_leaves_a_pass() {
    let whole = report(&format!("{COLLECTED}; {A}; {B}; {A}; finish 0 3"));
    assert_eq!(judge(whole.as_bytes()), Outcome::Passed);
    for len in 0..whole.len() {
        assert_ne!(judge(&whole.as_bytes()[..len]), Outcome::Passed, "{len}");
    }
    for line in whole.split_inclusive('\n') {
        assert_ne!(judge(whole.replace(line, "").as_bytes()), Outcome::Passed, "{line}");
        assert_eq!(judge(whole.replace(line, &line.repeat(2)).as_bytes()), Outcome::DuplicateEvent);
    }
}
