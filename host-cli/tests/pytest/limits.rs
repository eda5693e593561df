//! Limits, interruption and cleanup. No limit that is passed leaves a pass.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::harness::{BOTH, Pytest, check, project, ran, read_receipt, run};
use crate::support::Sandbox;

const NOISY: &str = "
-- test_a.py
import pytest
@pytest.mark.parametrize('n', range(20))
def test_a(n): print('x' * 500)
-- test_b.py
def test_b(): pass
";

/// A test that holds a board until it is stopped. `BOARD` names the file that stands for it.
const RIG: &str = "
-- test_rig.py
import os, pathlib, subprocess, time, pytest
@pytest.fixture
def board():
    state = pathlib.Path(os.environ['BOARD'])
    try:
        state.write_text('held')
        yield
    finally:
        state.write_text('released')
def test_soak(board): time.sleep(600)
";

#[test]
fn each_limit_has_its_own_outcome() {
    let cases = [
        ("candidates = 1", "candidate_limit"),
        ("workspace_files = 2", "workspace_file_limit"),
        ("workspace_bytes = 100", "workspace_byte_limit"),
        ("manifest_bytes = 100", "manifest_limit"),
        ("ids = 20", "id_limit"),
        ("id_bytes = 100", "id_byte_limit"),
        ("report_bytes = 3000", "report_limit"),
        ("output_bytes = 5000", "output_limit"),
    ];
    for (limit, outcome) in cases {
        let files = format!("{NOISY}-- testsift.toml\npytest.limits.{limit}");
        for run in check(&files, &["--", "-s"], outcome) {
            run.says(&format!("pytest.limits.{limit}"));
        }
    }
    check(&format!("{NOISY}-- testsift.toml\npytest.limits.ids = 21"), &[], "passed");
}

#[test]
fn a_limit_of_zero_is_refused() {
    let project = project(&format!("{NOISY}-- testsift.toml\npytest.limits.ids = 0"));
    project.testsift(&["run", "--all"]).expect(65).says("testsift.toml:1:21");
}

#[test]
fn ids_too_many_for_a_command_line_all_run() {
    let files = "
-- test_a.py
import pytest
@pytest.mark.parametrize('n', [f'{n:0800}' for n in range(400)])
def test_a(n): pass";
    for run in check(files, &[], "passed") {
        assert_eq!(run.counts(), "collected=400 executed=400 passed=400");
        assert_eq!(run.details()["selection"]["mode"], "manifest");
    }
}

#[test]
fn a_timeout_stops_pytest_even_if_it_ignores_the_interrupt() {
    let deaf = "-- test_a.py\nimport signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n";
    let limits = "-- testsift.toml\n[pytest.limits]\nteardown_seconds = 1\n";
    let files = format!("{deaf}def test_a(): time.sleep(600)\n{limits}execution_seconds = 1");
    for run in check(&files, &[], "timeout") {
        assert_eq!(run.says("execution_seconds = 1").details()["stages"][1]["end"], "timeout");
    }
    let project = project(&format!("{deaf}time.sleep(600)\n{limits}collection_seconds = 1"));
    Pytest::Newest.run(&project, &["--all"]).is("timeout").says("collection_seconds = 1");
}

#[test]
fn an_interrupt_lets_teardown_release_the_board() {
    let project = project(RIG);
    for pytest in BOTH {
        let (outside, temporary) = (Sandbox::new(), tempfile::tempdir().unwrap());
        let (board, receipt) = (outside.root.join("board"), outside.root.join("receipt.json"));
        let mut command = project.command(env!("CARGO_BIN_EXE_testsift"));
        command.env("BOARD", &board).env("TMPDIR", temporary.path());
        command.args(["run", "--all", "--python", &pytest.python(), "--receipt"]).arg(&receipt);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(300);
        while !board.exists() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        // A CI system asks with SIGTERM, on which pytest itself would skip its teardown.
        project.sh("sh", &["-c", &format!("kill -TERM {}", child.id())]);
        let ran = ran(&child.wait_with_output().unwrap()).expect(130);
        assert_eq!(outside.read("board"), "released");
        assert_eq!(
            read_receipt(&project, &receipt, &ran)["parts"][0]["fault"]["code"],
            "cancelled"
        );
        assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_grandchild_neither_holds_the_run_up_nor_outlives_it() {
    let project = project(
        "
-- test_a.py
import fcntl, os, subprocess
def test_a():
    port = open(os.environ['PORT'], 'w')
    fcntl.flock(port, fcntl.LOCK_EX)
    subprocess.Popen(['sleep', '600'], pass_fds=[port.fileno()])",
    );
    let outside = Sandbox::new();
    let port = outside.root.join("port").display().to_string();
    for pytest in BOTH {
        let args = ["--all", "--python", &pytest.python(), "--", "-s"];
        run(&project, &args, &[("PORT", &port)]).is("passed");
        outside.sh("flock", &["--timeout", "60", "port", "true"]);
    }
}

#[test]
fn a_workspace_that_cannot_be_removed_is_no_pass() {
    let project = project(
        "
-- test_a.py
import atexit, os, pathlib
def test_a():
    atexit.register(os.rename, pathlib.Path.cwd().parents[1], os.environ['ELSEWHERE'])",
    );
    for pytest in BOTH {
        let outside = Sandbox::new();
        let elsewhere = outside.root.join("moved").display().to_string();
        let run =
            run(&project, &["--all", "--python", &pytest.python()], &[("ELSEWHERE", &elsewhere)]);
        assert_eq!(run.is("cleanup_failed").details()["cleanup"]["ok"], false);
    }
}

#[test]
fn temporary_files_go_unless_logs_are_kept() {
    let project = project(
        "
-- test_a.py
import os, pathlib, tempfile
def test_a(tmp_path):
    pathlib.Path(tempfile.gettempdir(), 'dut.log').write_text('boot ok')
    pathlib.Path('console.log').write_text('login:')
    os.chmod(tmp_path, 0)",
    );
    for pytest in BOTH {
        pytest.run(&project, &["--all"]).is("passed");
        let logs = Sandbox::new();
        pytest.run(&project, &["--all", "--keep-logs", logs.root.to_str().unwrap()]).is("passed");
        let kept =
            logs.sh("sh", &["-c", "cat */tmp/dut.log */workspace/console.log */execution.log"]);
        assert!(kept.starts_with("boot oklogin:") && kept.contains("1 passed"), "{kept}");
        logs.sh("chmod", &["-R", "u+rwx", "."]);
    }
}
