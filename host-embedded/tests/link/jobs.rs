//! Snapshots and jobs to send, and their answers worked out with no link in between.

use testsift_core::declare::{Declaration, Lifetime};
use testsift_core::graph::{Builder, Runner};
use testsift_core::link::{Action, Console, Fault, Job, Project, Query, Task, View};
use testsift_core::profile::Profile;
use testsift_core::selection::{Format, Request, Shard, Style};
use testsift_core::snapshot::{Provenance, Snapshot};
use testsift_core::spx::{self, Limits, Source};
use testsift_core::storage::Arena;

use crate::bench::{Answer, append};

/// A project whose test `tN` reads `src/tN.c` and `include/common.h`.
pub(crate) fn snapshot(tests: usize) -> Vec<u8> {
    let mut memory = vec![0; Profile::Appliance.memory_bytes()];
    let mut arena = Arena::new(&mut memory, Profile::Appliance);
    let mut graph = Builder::new(&mut arena).unwrap();
    for test in 0..tests {
        graph.test(Runner::CTest, format!("t{test}").as_bytes(), 0).unwrap();
    }
    let inputs = ["src/{name}.c", "include/common.h"];
    let inputs = inputs.map(|paths| Declaration::Input { tests: "*", paths });
    graph.declare(&inputs, Lifetime::Stored).unwrap();
    graph.pack(Provenance::default(), &mut arena).unwrap().to_vec()
}

/// An encoded job, and the snapshot that it reads.
#[derive(Clone)]
pub(crate) struct Work<'a> {
    pub(crate) job: Vec<u8>,
    pub(crate) snapshot: Option<&'a [u8]>,
}

impl<'a> Work<'a> {
    fn new(job: &Job<'_>, snapshot: Option<&'a [u8]>) -> Self {
        let mut bytes = Vec::new();
        job.encode(&mut |more: &[u8]| bytes.extend_from_slice(more));
        Work { job: bytes, snapshot }
    }

    pub(crate) fn select(snapshot: &'a [u8], paths: &str, views: &[View]) -> Self {
        let mut request = Request::default();
        request.paths = paths.as_bytes();
        Work::new(&Job::Select(Query { request, views: views.try_into().unwrap() }), Some(snapshot))
    }

    /// A selection of every test as JSON, which takes many chunks.
    pub(crate) fn long_answer(snapshot: &'a [u8]) -> Self {
        Work::select(snapshot, "include/common.h\0", &[View::Selection(Format::Json, Style::Plain)])
    }

    pub(crate) fn random_selection(snapshot: &'a [u8], random: &mut fastrand::Rng) -> Self {
        let paths: String = (0..random.usize(..4))
            .map(|_| match random.u8(..12) {
                0 => "include/common.h\0".to_owned(),
                1 => format!("unknown/{}\0", "long".repeat(random.usize(..200))),
                _ => format!("src/t{}.c\0", random.u8(..8)),
            })
            .collect();
        let views = [
            View::Selection(Format::Explained, Style::Colour),
            View::Selection(Format::Names, Style::Plain),
            View::Selection(Format::Json, Style::Plain),
            View::Headline(Style::Plain),
            View::Caveats(Format::Human, Style::Plain),
            View::Tests { all: random.bool(), shard: Shard::new(2, 3).unwrap() },
        ];
        let count = random.usize(1..3);
        Work::select(snapshot, &paths, &random.choose_multiple(views, count))
    }

    /// Runs a Semaprax test that counts to `count`, with fuel for about 3,000 turns of its loop.
    /// It takes long enough for the board to be asked how it is getting on.
    pub(crate) fn counting(count: &str) -> Self {
        let manifest = br#"schema = "semaprax.project.v1"
            name = "count"
            entry = "app"
            sources = ["app.spx", "tests.spx"]
            web_exports = ["count"]
            tests = ["tests"]"#;
        let app = r#"module app;
            @id("count") fn count(to: i64) -> i64 { let mut n = 0; while n < to { n = n + 1; 0 } n }
            @id("app.main") fn main() -> i64 { 0 }"#;
        let tests = format!(
            r#"module tests;
            use function @id("count") from app as count;
            @id("tests.main") fn main() -> i64 {{ count({count}) % 2 }}"#
        );
        let files =
            [Source { path: "app.spx", text: app }, Source { path: "tests.spx", text: &tests }];
        let mut sources = Vec::new();
        Project::pack_sources(&&files[..], &mut |more: &[u8]| sources.extend_from_slice(more));
        let limits = Limits::new(30_000, 4096, &mut |_| {}).unwrap();
        let action = Action::Project(spx::Command::Envelope(limits));
        let sources = str::from_utf8(&sources).unwrap();
        Work::new(&Job::Semaprax(Project { action, manifest, sources }), None)
    }

    /// A test that passes, fails, runs out of fuel or does not compile.
    pub(crate) fn random_test(random: &mut fastrand::Rng) -> Self {
        match random.u32(..5000) {
            ..500 => Work::counting("true"),
            count => Work::counting(&count.to_string()),
        }
    }

    pub(crate) fn task(&self) -> Task<'_> {
        Task::Job { job: &self.job, snapshot: self.snapshot }
    }

    pub(crate) fn answer(&self) -> Result<Answer, Fault> {
        struct Parts(Vec<Vec<u8>>);
        impl Console for Parts {
            fn put(&mut self, part: u8, bytes: &[u8]) {
                append(&mut self.0, part, bytes);
            }
            fn cancelled(&mut self) -> bool {
                false
            }
        }
        let mut memory = vec![0; Profile::Mcu.memory_bytes()];
        let snapshot = self.snapshot.map(|bytes| Snapshot::open(bytes).unwrap());
        let mut parts = Parts(Vec::new());
        let arena = Arena::new(&mut memory, Profile::Mcu);
        Ok((Job::decode(&self.job)?.run(snapshot, arena, &mut parts)?, parts.0))
    }
}
