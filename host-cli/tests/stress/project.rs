//! A small CMake project, and the binary under a shell's limits.

use std::collections::BTreeMap;

use crate::support::{Ran, Sandbox};

pub(crate) const TESTSIFT: &str = env!("CARGO_BIN_EXE_testsift");

/// Tests `a` and `b` pass if their files hold `good`. While `../hold-NAME` exists, a test marks
/// that it has started and waits. The build fails if it is started twice at once.
const FILES: &str = r#"-- CMakeLists.txt
cmake_minimum_required(VERSION 3.20)
project(sample NONE)
enable_testing()
add_custom_target(alone ALL COMMAND mkdir building
  COMMAND ${PROJECT_SOURCE_DIR}/check build /dev/null COMMAND rmdir building)
foreach(name a b)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/check ${name} ${PROJECT_SOURCE_DIR}/${name}.txt)
endforeach()
-- check
#!/bin/sh
above=$(dirname "$0")/..
touch "$above/started-$1"
while [ -e "$above/hold-$1" ]; do sleep 0.02; done
[ "$1" = build ] || grep -q good "$2"
-- testsift.toml
version = 1
tests."?".targets = []
-- a.txt
good
-- b.txt
good"#;

/// The project, built, with its baseline in `base`.
pub(crate) fn pair() -> Sandbox {
    let project = Sandbox::new().with_files(FILES);
    project.write("build/.cmake/api/v1/query/codemodel-v2", "");
    project.write("build/.cmake/api/v1/query/cmakeFiles-v1", "");
    project.sh("cmake", &["-B", "build", "-G", "Ninja"]);
    project.testsift(&["run", "--baseline=base", "--update-baseline"]).expect(0);
    project
}

/// The tests that the baseline leaves selected, with a space after each.
#[track_caller]
pub(crate) fn pending(project: &Sandbox) -> String {
    let ran = project.testsift(&["select", "--baseline=base", "--format=names"]);
    ran.expect(0).stdout.replace('\n', " ")
}

/// Runs a line of bash in which `$0` is the binary.
pub(crate) fn shell(project: &Sandbox, line: &str) -> Ran {
    project.run("bash", &["-c", line, TESTSIFT])
}

/// Every file outside the build tree, and its bytes.
pub(crate) fn contents(project: &Sandbox) -> BTreeMap<String, Vec<u8>> {
    let names =
        project.sh("find", &[".", "-path", "./build", "-prune", "-o", "-type", "f", "-print"]);
    let file = |name: &str| (name[2..].to_owned(), std::fs::read(project.root.join(name)).unwrap());
    names.lines().map(file).collect()
}
