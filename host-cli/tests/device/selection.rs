//! Selections on the boards give the host's bytes and statuses.

use std::collections::BTreeSet;

use crate::qemu::{Board, Farm, STM32};
use crate::support::{Sandbox, repository};

/// Configures and builds the CMake project at the sandbox's root.
pub(crate) fn build(project: &Sandbox) {
    for object in ["codemodel-v2", "cmakeFiles-v1"] {
        project.write(&format!("build/.cmake/api/v1/query/{object}"), "");
    }
    project.sh("cmake", &["-S", ".", "-B", "build", "-G", "Ninja"]);
    project.sh("cmake", &["--build", "build"]);
}

/// A copy of a fixture, built if it has to be, with a snapshot beside it.
pub(crate) fn prepared(fixture: &str) -> Sandbox {
    let project = Sandbox::fixture(fixture);
    project.write(".gitignore", "build\n");
    project.commit();
    if project.root.join("CMakeLists.txt").exists() {
        build(&project);
    }
    project.testsift(&["snapshot", "-o", "../snapshot"]).expect(0);
    project
}

#[test]
fn every_file_of_every_fixture() {
    let (farm, mut statuses) = (Farm::boot(), BTreeSet::new());
    for fixture in repository().join("fixtures").read_dir().unwrap() {
        let fixture = fixture.unwrap().file_name().into_string().unwrap();
        let project = prepared(&fixture);
        for path in project.sh("git", &["ls-files"]).lines().chain(["tools/unheard of.sh"]) {
            let select = ["select", "--snapshot=../snapshot", "--changed", path];
            statuses.insert(farm.agrees(&project, &select).status);
        }
    }
    assert_eq!(statuses, BTreeSet::from([0, 10, 11]));
    farm.assert_healthy();
}

#[test]
fn every_format_of_a_subset_and_of_a_fallback() {
    let (farm, project) = (Farm::boot(), prepared("firmware"));
    for (path, status) in [("drivers/ring.h", 0), ("docs/wiring.md", 0), ("CMakeLists.txt", 10)] {
        for format in ["human", "names", "json", "targets", "dot"] {
            let select =
                ["select", "--snapshot=../snapshot", "--changed", path, "--format", format];
            farm.agrees(&project, &select).expect(status);
        }
    }
    // The change comes from git, and the evidence from the build tree.
    project.edit("drivers/crc.c", "#include", "\n#include");
    farm.agrees(&project, &["select", "--explain", "--color=always"]).expect(0).says("test_crc");
    let names = farm.agrees(&project, &["select", "--format=names", "--explain", "--strict"]);
    assert_eq!(names.stdout, "test_crc\ntest_uart\n");
    farm.assert_healthy();
}

#[test]
fn run_runs_what_the_board_selects() {
    let (board, project) = (Board::on_tcp(STM32), prepared("firmware"));
    project.edit("drivers/crc.c", "#include", "\n#include");
    let run = ["run", "--snapshot=../snapshot", "--shard=2/2", "--receipt=../receipt.json"];
    let chosen = || {
        let receipt: serde_json::Value =
            serde_json::from_str(&project.read("../receipt.json")).unwrap();
        (receipt["parts"][0]["chosen"].clone(), receipt["selection"].clone())
    };
    board.testsift(&project, &run).expect(0).says("2 of 8 tests");
    project.testsift(&["verify", "../receipt.json"]).expect(0);
    let on_the_board = chosen();
    assert_eq!(on_the_board.0, serde_json::json!(["test_uart"]));
    project.testsift(&run).expect(0);
    assert_eq!(chosen(), on_the_board);

    let absent =
        project.testsift(&["run", "--device=ttyUSB9", "--receipt=../none.json"]).expect(69);
    assert!(!absent.stderr.contains("test_crc") && !project.root.join("../none.json").exists());
}

#[test]
fn a_client_written_from_the_manual_gets_the_same_answer() {
    let (board, project) = (Board::on_tcp(STM32), prepared("firmware"));
    let client = repository().join("host-embedded/client.py");
    let ask = |paths: &[&str]| {
        let port = board.address.rsplit(':').next().unwrap();
        project.run("python3", &[&[client.to_str().unwrap(), "127.0.0.1", port], paths].concat())
    };
    ask(&["drivers/crc.h"]).expect(69).says("holds no snapshot");

    let select = ["select", "--snapshot=../snapshot", "--changed=drivers/crc.h", "--format=names"];
    let names = board.testsift(&project, &select).expect(0).stdout;
    assert_eq!(ask(&["drivers/crc.h"]).expect(0).stdout, names);
    assert_eq!(ask(&[&"long/".repeat(300), "app"]).expect(10).stdout.lines().count(), 8);
}

#[test]
fn the_demo_shows_a_selection() {
    let mut demo =
        Sandbox::new().command(repository().join("host-embedded/demo").to_str().unwrap());
    let _building = crate::qemu::lock_builds();
    let output =
        demo.current_dir("/").env("TESTSIFT", env!("CARGO_BIN_EXE_testsift")).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert!(
        stdout.contains("2 of 8 tests") && stdout.contains("finished with status 0"),
        "{stdout}"
    );
}
