//! The output formats, which are a contract.

use expect_test::expect;

use crate::project::{NINJA, Project};
use crate::support::Sandbox;

const FILES: &str = r#"-- CMakeLists.txt
add_library(uart STATIC uart.c)
check(test_uart main.c)
target_link_libraries(test_uart uart)
check(test_crc main.c)
add_test(NAME "smoke \"&\"" COMMAND sh -c true)
-- uart.h
-- uart.c
#include "uart.h"
int uart;
-- main.c
int main(void) { return 0; }"#;

#[test]
fn every_format() {
    let project = Project::built(NINJA, FILES);
    let print = |args: &[&str]| project.with_change(args, &["uart.h"]).expect(0).stdout;
    expect![[r#"
        2 of 3 tests

          smoke "&"
            smoke "&" (OPAQUE_TEST)
          test_uart
            uart.h -> uart.c -> uart -> test_uart

        Gaps
          OPAQUE_TEST smoke "&": nothing says what this test uses, so it always runs (it runs sh)
            testsift.toml: tests."smoke \"&\"".targets = ["<target>"]
    "#]]
    .assert_eq(&print(&["select"]));
    expect![[r#"
        2 of 3 tests

          smoke "&"
            OPAQUE_TEST: nothing says what this test uses, so it always runs
            test      smoke "&"
          test_uart
            file      uart.h
            unit      uart.c (includes the above)
            target    uart (contains the above)
            target    test_uart (links the above)
            test      test_uart (runs the above)

        Gaps
          OPAQUE_TEST smoke "&": nothing says what this test uses, so it always runs (it runs sh)
            testsift.toml: tests."smoke \"&\"".targets = ["<target>"]
    "#]]
    .assert_eq(&print(&["select", "--explain"]));
    expect![[r#"
        smoke "&"
        test_uart
    "#]]
    .assert_eq(&print(&["select", "--format=names"]));
    expect![[r#"
        {"change":{"origin":"list","paths":[{"path":"uart.h","status":"explained"}]},"declarations":[],"gaps":[{"close_with":"tests.\"smoke \\\"&\\\"\".targets = [\"<target>\"]","code":"OPAQUE_TEST","effect":"local","message":"nothing says what this test uses, so it always runs (it runs sh)","subject":"smoke \"&\""}],"known_tests":3,"outcome":"subset","schema":"testsift.selection.v1","strict":false,"targets":null,"tests":[{"chain":[{"kind":"test","name":"smoke \"&\""}],"name":"smoke \"&\"","occurrence":0,"reason":"gap","runner":"ctest"},{"chain":[{"kind":"file","name":"uart.h"},{"kind":"unit","name":"uart.c","via":"includes"},{"kind":"target","name":"uart","via":"contains"},{"kind":"target","name":"test_uart","via":"links"},{"kind":"test","name":"test_uart","via":"runs"}],"name":"test_uart","occurrence":0,"reason":"change","runner":"ctest"}]}
    "#]].assert_eq(&print(&["select", "--format=json"]));
    expect![[r#"
        digraph testsift {
          rankdir=LR;
          n11 [shape=ellipse, label="smoke \"&amp;\""];
          n11 [color=orange, xlabel="OPAQUE_TEST"];
          n13 [shape=ellipse, label="test_uart"];
          n9 -> n13 [label="runs"];
          n9 [shape=box, label="test_uart"];
          n10 -> n9 [label="links"];
          n10 [shape=box, label="uart"];
          n7 -> n10 [label="contains"];
          n7 [shape=box, label="uart.c"];
          n4 -> n7 [label="includes"];
          n4 [shape=note, label="uart.h"];
        }
    "#]]
    .assert_eq(&print(&["select", "--format=dot"]));
    expect![[r#"
        test_uart is selected:
            file      uart.h
            unit      uart.c (includes the above)
            target    uart (contains the above)
            target    test_uart (links the above)
            test      test_uart (runs the above)

        Gaps
          OPAQUE_TEST smoke "&": nothing says what this test uses, so it always runs (it runs sh)
            testsift.toml: tests."smoke \"&\"".targets = ["<target>"]
    "#]]
    .assert_eq(&print(&["why", "test_uart"]));
    expect![[r#"
        test_crc is not selected: the change reaches nothing that it uses.

        It uses
            target    test_crc

        The change
            uart.h (explained)

        It reaches only
            target test_uart
            target uart
            test test_uart

        Gaps
          OPAQUE_TEST smoke "&": nothing says what this test uses, so it always runs (it runs sh)
            testsift.toml: tests."smoke \"&\"".targets = ["<target>"]
    "#]]
    .assert_eq(&print(&["why", "test_crc"]));
    project.with_change(&["why", "test_urat"], &[]).expect(64).says("nearest name is `test_uart`");

    let json = print(&["select", "--format=json"]);
    assert_eq!(json, serde_json::from_str::<serde_json::Value>(&json).unwrap().to_string() + "\n");
    let hostile = project.with_change(&["select"], &["\x1b[2Jx"]).expect(10);
    assert!(hostile.stdout.contains(r"\u{1b}[2Jx") && !hostile.stdout.contains('\x1b'));
}

#[test]
fn completions_and_the_man_page_come_from_the_flags() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "script",
        sandbox.testsift(&["completions", "bash"]).expect(0).says("--changed-files").stdout,
    );
    sandbox.sh("bash", &["-n", "script"]);
    sandbox.testsift(&["man"]).expect(0).says(".SH \"TESTSIFT RUN\"").says(r"\-\-shard");
    sandbox.testsift(&["select", "--formt", "names"]).expect(64).says("--format");
    sandbox.testsift(&["select", "--changed", "x"]).expect(65).says("found no project");
}
