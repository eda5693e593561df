//! `spx check`, `spx test` and `spx fmt`.

use expect_test::expect;

use crate::support::Sandbox;

const SOURCES: [&str; 5] =
    ["src/app.spx", "src/cell.spx", "src/frame.spx", "src/policy.spx", "src/tests.spx"];

fn charger() -> Sandbox {
    Sandbox::fixture("spx-charger")
}

#[test]
fn the_fixture_checks_and_passes_on_every_profile() {
    let project = charger();
    expect![[r#"
        charger: 5 modules, 20 functions, 6 tests, no errors
    "#]]
    .assert_eq(&project.testsift(&["spx", "check"]).expect(0).stdout);
    expect![[r#"
        pass  tests.main (115 steps)
        pass  tests.backoff (102 steps)
        pass  tests.corrupt-frame (113 steps)
        pass  tests.heat (157 steps)
        pass  tests.round-trip (259 steps)
        pass  tests.taper (90 steps)
        6 passed, 0 failed
    "#]]
    .assert_eq(&project.testsift(&["-C", "src", "spx", "test"]).expect(0).stdout);
    let envelope = |profile| {
        project
            .testsift(&["spx", "test", "semaprax.toml", "--format=json", "--profile", profile])
            .expect(0)
            .stdout
    };
    assert_eq!(envelope("mcu"), envelope("host"));
}

#[test]
fn a_failure_says_what_failed_and_where() {
    let project = charger();
    project.edit("src/tests.spx", "backoff_seconds(5)", "backoff_seconds(-1)");
    project.edit("src/frame.spx", "bytes_zeroed(3usize)", "bytes_zeroed(2usize)");
    project.edit("src/policy.spx", "missing * 100", "missing * 90");
    expect![[r#"
        pass  tests.main (115 steps)
        FAIL  tests.backoff: `requires faults >= 0` is false in policy.backoff with faults = -1 (10 steps)
        pass  tests.corrupt-frame (113 steps)
        pass  tests.heat (157 steps)
        FAIL  tests.round-trip: `bytes_set` is past the end in frame.put (118 steps)
        FAIL  tests.taper: returned 1 (90 steps)
        3 passed, 3 failed
    "#]].assert_eq(&project.testsift(&["spx", "test"]).expect(1).stdout);
    project
        .testsift(&["spx", "test", "--max-steps", "1"])
        .expect(1)
        .says("ran out of steps (1 step)");
    project.testsift(&["spx", "test", "--max-steps", "0"]).expect(64).says("SPX-F101");
    project
        .testsift(&["spx", "test", "--format=json", "--max-bytes=1024"])
        .expect(65)
        .says("SPX-F104");
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let project = charger();
    project.edit("src/cell.spx", "reading.celsius <= 45", "reading.kelvin <= 45");
    expect![[r#"
        error[SPX-T214]: `Reading` has no field `kelvin`
          --> src/cell.spx:30:37
           |
        30 |     reading.celsius >= 0 && reading.kelvin <= 45 && reading.millivolts <= 4250
           |                                     ^^^^^^
        error: stopped by 1 error
    "#]]
    .assert_eq(&project.testsift(&["spx", "check"]).expect(65).stderr);
    let diagnostic = project.testsift(&["spx", "check", "--format", "json"]).expect(65).json();
    assert_eq!(
        (&diagnostic["code"], &diagnostic["location"]["line"]),
        (&"SPX-T214".into(), &30.into())
    );
}

#[test]
fn unreadable_files_are_named() {
    let project = charger();
    project.write("src/cell.spx", b"module charger.cell; // caf\xe9\n");
    project.testsift(&["spx", "check"]).expect(65).says("SPX-P001").says("src/cell.spx:1:28");
    project.sh("rm", &["src/cell.spx"]);
    project.testsift(&["spx", "check"]).expect(65).says("cannot read").says("semaprax.toml:10:");
    project.sh("truncate", &["-s", "17M", "src/cell.spx"]);
    project.testsift(&["spx", "check"]).expect(65).says("SPX-J101");
    Sandbox::new().testsift(&["spx", "check"]).expect(65).says("there is no semaprax.toml");
}

#[test]
fn windows_files_give_the_same_envelope_and_format_back() {
    let (clean, windows) = (charger(), charger());
    clean.testsift(&["spx", "fmt", "--check"]).expect(0);
    for path in SOURCES.into_iter().chain(["semaprax.toml"]) {
        windows.write(
            path,
            format!("\u{feff}{}", clean.read(path).replace("    ", "\t").replace('\n', " \r\n")),
        );
    }
    let envelope =
        |project: &Sandbox| project.testsift(&["spx", "test", "--format=json"]).expect(0).stdout;
    assert_eq!(envelope(&windows), envelope(&clean));
    assert_eq!(
        windows.testsift(&["spx", "fmt", "--check"]).expect(1).stdout.lines().collect::<Vec<_>>(),
        SOURCES
    );
    windows.testsift(&["spx", "fmt"]).expect(0);
    assert_eq!(SOURCES.map(|path| windows.read(path)), SOURCES.map(|path| clean.read(path)));
}

/// The fixture, with a case that calls the package `std.num.sign` in the directory `std`.
pub(crate) fn with_dependency(std: &str) -> Sandbox {
    let project = charger().with_files(&format!(
        r#"-- {std}/num-sign/semaprax.toml
schema = "semaprax.project.v1"
name = "std-num-sign"
entry = "std.num.sign.examples"
sources = ["src/examples.spx", "src/sign.spx", "src/tests.spx"]
web_exports = ["sign"]
tests = ["std.num.sign.tests"]
-- {std}/num-sign/src/examples.spx
module std.num.sign.examples; class Unread {{}}
-- {std}/num-sign/src/tests.spx
module std.num.sign.tests; class Unread {{}}
-- {std}/num-sign/src/sign.spx
module std.num.sign; @id("sign") fn sign(n: i64) -> i64 {{ if n < 0 {{ -1 }} else {{ 1 }} }}"#
    ));
    project.write(
        "semaprax.toml",
        project.read("semaprax.toml") + "\n[dependencies]\nstd.num.sign = \"^0.1.0\"\n",
    );
    project.edit(
        "src/tests.spx",
        "use type",
        "use function @id(\"sign\") from std.num.sign as sign;\nuse type",
    );
    project.edit("src/tests.spx", "== 32", "== 32 * sign(1)");
    project
}

#[test]
fn std_packages_are_supplied_by_path() {
    let project = with_dependency("vendor");
    project.testsift(&["spx", "test"]).expect(65).says("SPX-J121").says("--std");
    project.testsift(&["spx", "test", "--std", "vendor"]).expect(0);
    with_dependency("std").testsift(&["spx", "test"]).expect(0);
}
