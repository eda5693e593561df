//! A snapshot too large for the small board's RAM, linked into its flash.

use std::fmt::Write;
use std::path::Path;

use crate::qemu::{Board, STM32};
use crate::selection;
use crate::support::Sandbox;

const COMPONENTS: usize = 100;
/// A component's last unit is its test.
const UNITS_EACH: usize = 20;
const HEADERS_EACH: usize = 10;
const INCLUDES_EACH: usize = 100;

/// The text of a project with 2,000 units and 200,000 includes, in `Sandbox::with_files`'s form.
fn sources() -> String {
    let mut random = fastrand::Rng::with_seed(2000);
    let header = |n: usize| format!("component_{}/include/interface_{n}.h", n / HEADERS_EACH);
    let mut cmake =
        "cmake_minimum_required(VERSION 3.20)\nproject(large C)\nenable_testing()\n".to_owned();
    cmake += "include_directories(.)\n";
    let mut files = String::new();
    for n in 0..COMPONENTS * HEADERS_EACH {
        writeln!(files, "-- {}\n/* {n} */", header(n)).unwrap();
    }
    for component in 0..COMPONENTS {
        write!(cmake, "add_executable(test_{component}").unwrap();
        for unit in 1..=UNITS_EACH {
            let path = format!("component_{component}/src/module_{unit}.c");
            writeln!(files, "-- {path}").unwrap();
            // A unit sees the headers of its own component and of the 29 after it.
            let near = (0..30 * HEADERS_EACH)
                .map(|n| (component * HEADERS_EACH + n) % (COMPONENTS * HEADERS_EACH));
            for n in random.choose_multiple(near, INCLUDES_EACH) {
                writeln!(files, "#include \"{}\"", header(n)).unwrap();
            }
            let name =
                if unit == UNITS_EACH { "main".to_owned() } else { format!("module_{unit}") };
            writeln!(files, "int {name}(void) {{ return 0; }}").unwrap();
            write!(cmake, " {path}").unwrap();
        }
        writeln!(cmake, ")\nadd_test(NAME test_{component} COMMAND test_{component})").unwrap();
    }
    format!("{files}-- CMakeLists.txt\n{cmake}")
}

/// The project, built for real. That takes a minute, so it is kept between runs.
fn large_project() -> Sandbox {
    let mut project = Sandbox::new();
    project.root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("large/project");
    let sources = sources();
    if std::fs::read_to_string(project.root.join("../sources")).ok().as_ref() != Some(&sources) {
        let _ = std::fs::remove_dir_all(&project.root);
        project = project.with_files(&sources);
        project.write(".gitignore", "build\n");
        project.commit();
        project.write("../sources", &sources);
    }
    selection::build(&project);
    project
}

#[test]
fn two_thousand_units_are_answered_from_flash() {
    let project = large_project();
    project.testsift(&["snapshot", "--graph-only", "-o", "../snapshot"]).expect(0);
    let snapshot = project.root.join("../snapshot");
    let bytes = std::fs::read(&snapshot).unwrap();
    let edges = testsift_core::snapshot::Snapshot::open(&bytes).unwrap().edge_count();
    assert!(edges > COMPONENTS * UNITS_EACH * INCLUDES_EACH, "{edges}");

    let select = |path| ["select", "--snapshot=../snapshot", "--changed", path];
    let source = select("component_7/src/module_3.c");
    Board::on_tcp(STM32)
        .testsift(&project, &source)
        .expect(65)
        .says("appliance profile would hold");

    let board = Board::boot(STM32, &["--snapshot", snapshot.to_str().unwrap()], "tcp:0");
    for (select, status, headline) in [
        (source, 0, "1 of 100 tests"),
        (select("component_42/include/interface_420.h"), 0, "30 of 100 tests"),
        (select("CMakeLists.txt"), 10, "100 of 100 tests"),
    ] {
        board.agrees(&project, &select).expect(status).says(headline);
    }
    let info = board.info();
    assert!(info["uploaded_snapshot"].is_null() && info["linked_snapshot"].is_string(), "{info}");
    board.assert_healthy();
}

#[test]
fn only_the_graph_of_a_snapshot_is_linked() {
    let project = selection::prepared("signal-chain");
    let snapshot = project.root.join("../snapshot");
    let board = Board::boot(STM32, &["--snapshot", snapshot.to_str().unwrap()], "tcp:0");
    board
        .agrees(&project, &["select", "--snapshot=../snapshot", "--changed=filters/filters.h"])
        .expect(0);
    assert!(board.info()["uploaded_snapshot"].is_null(), "the host did not recognise it");
}

#[test]
fn a_file_that_is_no_snapshot_is_not_linked() {
    let sandbox = Sandbox::new().with_files("-- notes.txt\nno snapshot");
    let notes = sandbox.root.join("notes.txt");
    let ran = crate::qemu::build(
        STM32,
        &["--snapshot", notes.to_str().unwrap()],
        &sandbox.root.join("image"),
    );
    assert_ne!(ran.says("notes.txt: expected a testsift snapshot").status, 0);
}
