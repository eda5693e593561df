//! A kill or a failure at each system call that writes a file, by `strace`; and broken output.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;

use testsift_core::baseline::is_draft;

use crate::project::{TESTSIFT, contents, pair, pending, shell};
use crate::support::{Ran, Sandbox};

const RUN: [&str; 5] =
    ["run", "--baseline=base", "--update-baseline", "--receipt=receipt", "--junit=junit"];
const APPLY: [&str; 4] = ["spx", "apply", "--intents=intents.json", "--write"];

type Contents = BTreeMap<String, Vec<u8>>;

/// A command, and the files that it starts from.
struct Trial<'a> {
    project: &'a Sandbox,
    args: &'a [&'a str],
    before: Contents,
}

impl<'a> Trial<'a> {
    fn new(project: &'a Sandbox, args: &'a [&'a str]) -> Self {
        Trial { project, args, before: contents(project) }
    }

    /// Puts the files back, but leaves any draft, and runs the command with these options of strace.
    fn traced(&self, options: &[&str]) -> Ran {
        let now = contents(self.project);
        for (name, bytes) in self.before.iter().filter(|(name, bytes)| now[*name] != **bytes) {
            self.project.write(name, bytes);
        }
        let args = [&["-o", "../trace", "-y"], options, &[TESTSIFT], self.args].concat();
        self.project.run("strace", &args)
    }

    /// Each of `calls` that touches a draft, as its name and how many such calls it ends. Writes
    /// are counted among those to drafts only, as the number of others varies.
    fn steps(&self, calls: &str) -> Vec<Step> {
        self.traced(&["-e", &format!("trace={calls}")]).expect(0);
        let mut counts = HashMap::new();
        let trace = self.project.read("../trace");
        let steps = trace.lines().filter_map(|line| {
            let draft = line.split(['"', '<', '>']).find(|part| is_draft(part.as_bytes()))?;
            let draft = draft.replace("\\303\\251", "é");
            let call = line.split('(').next()?.to_owned();
            let count = counts.entry((call.clone(), draft.clone())).or_insert(0);
            *count += 1;
            Some(Step { call, draft, count: *count })
        });
        steps.collect()
    }

    fn with_fault(&self, Step { call, draft, count }: &Step, fault: &str) -> Ran {
        self.traced(&["-P", draft, "-e", &format!("inject={call}:{fault}:when={count}")])
    }

    /// The files that differ from how they began, drafts included.
    fn changed(&self) -> Vec<String> {
        let now = contents(self.project);
        assert!(self.before.keys().all(|name| now.contains_key(name)), "a file is lost");
        now.into_iter()
            .filter(|(name, bytes)| self.before.get(name) != Some(bytes))
            .map(|f| f.0)
            .collect()
    }
}

/// The `count`th system call of one kind on one draft.
#[derive(Debug)]
struct Step {
    call: String,
    draft: String,
    count: u32,
}

/// A project whose next run replaces a baseline, a receipt and a JUnit report.
fn edited_pair() -> Sandbox {
    let project = pair();
    project.edit("testsift.toml", "version = 1", "version = 1\nignore = ['receipt', 'junit']");
    project.testsift(&RUN).expect(4);
    project.write("a.txt", "good again");
    project
}

#[test]
fn a_kill_at_any_step_leaves_each_file_old_or_new() {
    let project = edited_pair();
    let trial = Trial::new(&project, &RUN);
    let steps = trial.steps("/^(open|flock|fchmod|write|fsync|rename)");
    assert_eq!(steps.len(), 3 * 6, "{steps:?}");
    for step in &steps {
        trial.with_fault(step, "signal=KILL").expect(-1);
        project.testsift(&["verify", "receipt"]).expect(0);
        assert!(project.read("junit").ends_with("</testsuites>\n"), "{step:?}");
        // The baseline is written last, so its test is still due, and a draft is no change.
        assert_eq!(pending(&project), "a ", "{step:?}");
    }
    assert_eq!(trial.changed().iter().filter(|name| is_draft(name.as_bytes())).count(), 1);
    trial.traced(&[]).expect(0);
    assert_eq!(trial.changed(), ["base", "junit", "receipt"]);
    assert_eq!(pending(&project), "");
}

#[test]
fn a_run_that_is_killed_during_its_tests_changes_nothing() {
    let project = edited_pair();
    let trial = Trial::new(&project, &RUN);
    let kill = format!(
        "rm ../started-a; touch ../hold-a; \"$0\" {} & until [ -e ../started-a ]; do sleep 0.02; done
        kill -KILL $!; wait $!; status=$?; rm ../hold-a; exit $status",
        RUN.join(" ")
    );
    shell(&project, &kill).expect(137);
    assert_eq!(trial.changed(), [""; 0]);
    project.testsift(&RUN).expect(0).says("1 passed");
}

#[test]
fn a_full_disk_is_an_error_that_keeps_the_file_and_leaves_no_draft() {
    let project = edited_pair();
    let commands = [
        (&RUN[..], &["receipt", "junit", "base"][..]),
        (&["snapshot", "-o", "base"], &["base"]),
        (&["snapshot", "-o", "junit", "--merge", "base"], &["junit"]),
    ];
    for (args, files) in commands {
        let trial = Trial::new(&project, args);
        let steps = trial.steps("/^(open|write|fsync|rename)");
        assert_eq!(steps.len(), 4 * files.len(), "{steps:?}");
        for (index, step) in steps.iter().enumerate() {
            let ran = trial.with_fault(step, "error=ENOSPC").expect(65);
            ran.says(&format!("cannot write {}: No space left", files[index / 4]));
            let changed = trial.changed();
            assert!(
                changed.iter().all(|name| files[..index / 4].contains(&&**name)),
                "{changed:?}"
            );
        }
    }
    // With no room at all, not even the build succeeds.
    let trial = Trial::new(&project, &RUN);
    let ran = shell(&project, &format!("trap '' XFSZ; ulimit -f 0; \"$0\" {}", RUN.join(" ")));
    assert_eq!((ran.status, trial.changed()), (65, vec![]), "{ran:?}");
}

#[test]
fn a_change_to_several_sources_is_written_whole_or_not_at_all() {
    let project = Sandbox::fixture("spx-charger");
    let trial = Trial::new(&project, &APPLY);
    let steps = trial.steps("/^(open|write|fsync|rename)");
    assert_eq!(trial.changed(), ["src/cell.spx", "src/policy.spx"]);
    assert_eq!(steps.len(), 2 * 4, "{steps:?}");
    for step in &steps {
        trial.with_fault(step, "error=ENOSPC").expect(65).says("no file was changed");
        assert_eq!(trial.changed(), [""; 0], "{step:?}");
    }
    // Until the first rename, a kill changes no source either.
    for step in &steps[..7] {
        trial.with_fault(step, "signal=KILL").expect(-1);
        assert!(trial.changed().iter().all(|name| is_draft(name.as_bytes())), "{step:?}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_link() {
    let project = pair();
    shell(&project, "chmod 664 base; ln -s base link; umask 77; \"$0\" snapshot -o link").expect(0);
    assert_eq!(project.root.join("base").metadata().unwrap().mode() & 0o777, 0o664);
    assert!(project.root.join("link").is_symlink());
}

#[test]
fn a_closed_pipe_or_a_full_output_loses_no_file_and_hides_no_failure() {
    let project = edited_pair();
    for (text, status, left) in [("bad", 1, "a "), ("good at last", 0, "")] {
        project.write("a.txt", text);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut run = project.command(TESTSIFT);
        run.args(RUN).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(run.status().unwrap().code(), Some(status));
        assert_eq!(pending(&project), left);
        assert!(project.read("receipt").contains(&format!("\"passed\":{}", status == 0)));
    }
    project.write("a.txt", "bad");
    for command in ["select --baseline=base", &RUN.join(" ")] {
        shell(&project, &format!("\"$0\" {command} >/dev/full")).expect(70).says("No space left");
    }
    assert!(project.read("receipt").contains("\"passed\":false"));
    project.testsift(&["snapshot", "-o", "/dev/full"]).expect(65).says("No space left");
}
