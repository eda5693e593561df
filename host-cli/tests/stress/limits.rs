//! Commands under caps on address space and CPU time: they work, or say what is too large.

use crate::project::{pair, pending, shell};
use crate::support::{Ran, Sandbox, installed};

/// Runs a line of bash, in which `ts` is the binary with `mebibytes` and 20 s of CPU time.
fn capped(project: &Sandbox, mebibytes: u32, line: &str) -> Ran {
    let limits = format!("ulimit -v {} -t 20", mebibytes << 10);
    shell(project, &format!("ts() ({limits}; exec \"$0\" \"$@\"); {line}"))
}

#[test]
fn little_address_space_gives_the_same_answers() {
    let project = Sandbox::fixture("firmware");
    project.sh("cmake", &["-B", "build", "-G", "Ninja"]);
    capped(&project, 512, "ts run --baseline base --update-baseline").expect(0);
    project.edit("drivers/crc.c", "return", "return 1 ^");
    project.sh("cmake", &["--build", "build"]);
    for select in ["select --baseline base", "select --changed drivers/crc.c"] {
        let free = shell(&project, &format!("\"$0\" {select}")).expect(0).says("test_crc").stdout;
        for mebibytes in [128, 1024, 4096] {
            assert_eq!(capped(&project, mebibytes, &format!("ts {select}")).expect(0).stdout, free);
        }
    }
    shell(&project, "ulimit -d 500000; \"$0\" select --baseline base").expect(0);
    capped(&project, 48, "ts select --baseline base").expect(70).says("raise `ulimit -v`");
}

#[test]
fn pytest_and_semaprax_run_in_little_address_space() {
    let mut project = Sandbox::new().with_files("-- pytest.ini\n-- test_a.py\ndef test_a(): pass");
    project.tools = Some(installed("pytest-newest/bin"));
    project.commit();
    capped(&project, 512, "ts run --all").expect(0).says("1 passed");
    let project = Sandbox::fixture("spx-charger");
    capped(&project, 128, "ts spx test && ts spx plan --intents intents.json").expect(0);
}

#[test]
fn a_table_that_a_cap_has_shrunk_selects_every_test_and_names_the_cap() {
    let project = pair();
    let select = "ts select --changed-files <(seq 40000)";
    capped(&project, 128, select).expect(65).says("needs a higher `ulimit -v`");
    project.write("a.txt", "bad");
    let long =
        "for n in $(seq 50000); do echo \"build extra$n: phony all\"; done >> build/build.ninja";
    let line = format!("cp -p build/build.ninja ../old; {long}; touch -r ../old build/build.ninja");
    shell(&project, &line).expect(0);
    assert_eq!(pending(&project), "a ");
    let ran = capped(&project, 128, "ts select --baseline base").expect(10);
    ran.says("TABLE_FULL").says("needs a higher `ulimit -v`");
}

/// Each case is a line of bash and what its refusal says. `huge SIZE FILE` makes a sparse file, and
/// `many COUNT TEXT` repeats a text.
#[track_caller]
fn check_refused(project: &Sandbox, cases: &[(&str, &str)]) {
    let helpers =
        r#"huge() { truncate -s "$1" "$2"; }; many() { yes "$2" | head -n "$1" | tr -d '\n'; }"#;
    let wrong = cases.iter().filter_map(|(line, complaint)| {
        let Ran { status, stderr, .. } = capped(project, 1024, &format!("{helpers}; {line}"));
        let is_refused = status == 65 && stderr.contains(complaint) && stderr.len() < 4096;
        (!is_refused).then(|| format!("{line}\nstatus {status}: {stderr:.400}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn files_past_their_limits_are_refused() {
    check_refused(
        &pair(),
        &[
            ("huge 257M ../f; ts select --changed-files ../f", "more than 268435456 bytes"),
            ("ts select --changed-files - </dev/zero", "more than 268435456 bytes"),
            ("huge 257M ../f; ts select --changed a --dep-list ../f", "more than 268435456 bytes"),
            ("ts select --changed $(many 4097 x)", "at most 4096 bytes"),
            (
                "head -c 20M /dev/zero | tr '\\0' x | ts select --changed-files -",
                "at most 4096 bytes",
            ),
            ("yes | head -c 20M | ts select --changed-files -", "2,000,000 paths"),
            (
                "huge 1025M ../f; ts select --snapshot ../f --changed a",
                "more than 1073741824 bytes",
            ),
            ("huge 1025M ../f; ts select --baseline ../f", "more than 1073741824 bytes"),
            ("huge 1025M ../f; ts verify ../f", "more than 1073741824 bytes"),
            ("huge 1G ../f; ts verify ../f", "out of memory"),
            ("ts verify /dev/zero", "out of memory"),
            ("(echo -n '{\"a\":'; many 1000000 [) | ts verify -", "128 levels"),
            ("(echo -n 'a = '; many 1000000 [) >testsift.toml; ts select --changed a", "recurs"),
            ("huge 5M testsift.toml; ts select --changed a", "more than 4194304 bytes"),
        ],
    );
}

#[test]
fn semaprax_input_past_its_limits_is_refused() {
    let project = Sandbox::fixture("spx-charger");
    project.commit();
    let append = |text: &str| {
        format!("git checkout -q .; (echo '@id(\"x\")'; {text}) >>src/app.spx; ts spx check")
    };
    let body = |text: &str| append(&format!("echo 'fn x() -> i64 {{'; {text}; echo '}}'"));
    let intents =
        |text: &str| format!("git checkout -q .; ({text}) >../i; ts spx plan --intents ../i");
    let rename = r#"{"kind":"rename_declaration","target":"cell.clamp","name":"#;
    let cases = [
        ("many 70000 '#' >>semaprax.toml; ts spx check".into(), "SPX-J101"),
        ("huge 4G semaprax.toml; ts spx check".into(), "SPX-J101"),
        ("git checkout -q .; huge 17M src/app.spx; ts spx check".into(), "SPX-J101"),
        ("huge 9M src/app.spx; huge 9M src/cell.spx; ts spx check".into(), "SPX-J101"),
        (body("many 1000000 '('"), "SPX-P207"),
        (body("many 1000000 '1+'; echo 1"), "SPX-P207"),
        (body("many 1000000 '{'"), "SPX-P207"),
        (append("echo 'fn x() ->'; many 500000 'Option<'"), "SPX-P207"),
        (append("echo 'fn x<A,B,C,D,E,F,G,H,I>() -> i64 { 0 }'"), "SPX-T223"),
        (body("echo 'let a = ['; many 65537 0u8,; echo ']; 0'"), "SPX-T26"),
        (body("echo 'let a = bytes_zeroed(4000000000usize); 0'"), "SPX-T26"),
        (intents("many 1000000 ["), "levels"),
        (intents(&format!("echo '[{rename}['; many 1000000 0,; echo '0]}}]'")), "SPX-G223"),
        (intents(&format!("echo -n '[{rename}\"'; many 2000000 x; echo '\"}}]'")), "SPX-G223"),
        (
            intents(&format!("echo [; many 17 '{rename}\"a\"}},{rename}\"b\"}},'; echo '{{}}]'")),
            "SPX-G223",
        ),
        ("huge 4G ../i; ts spx plan --intents ../i".into(), "more than"),
        ("huge 65K ../p; ts serve-workspace . ../p".into(), "SPX-G280"),
    ];
    check_refused(&project, &cases.each_ref().map(|(line, code): &(String, _)| (&**line, *code)));
}
