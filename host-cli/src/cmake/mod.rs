//! CMake projects: finds the build tree, hands its evidence to the core, builds, and runs CTest.

mod build;
mod ctest;
mod results;
mod tree;

use std::path::{Path, PathBuf};

use testsift_core::cmake::{self, Evidence, Finding, Scrutiny};
use testsift_core::declare::Lifetime;
use testsift_core::format::path_list;
use testsift_core::graph::{Builder, Runner};
use testsift_core::ledger::GapKind;
use testsift_core::storage::Arena;
use tree::Tree;
pub(crate) use tree::root;

use crate::args::RunArgs;
use crate::disk::{self, Disk};
use crate::ecosystem::{Ecosystem, Job};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::run::{Chosen, Fault, Part};

pub(crate) struct CMake {
    tree: Tree,
    /// CTest's listing, or why there is none. A build can change it.
    listing: Option<Result<Vec<u8>, String>>,
    scrutiny: Scrutiny,
    /// Why the build cannot be tested.
    fault: Option<Fault>,
}

impl CMake {
    /// The CMake build of `project`, if it has one.
    pub(crate) fn find(project: &Project) -> Result<Option<Self>> {
        let scrutiny =
            if project.evidence.assume_built { Scrutiny::Assumed } else { Scrutiny::Times };
        Ok(Tree::find(project)?.map(|tree| CMake { tree, listing: None, scrutiny, fault: None }))
    }

    /// Has the core read the evidence, and tell `findings` what the build lacks.
    fn read(
        &mut self,
        job: Job<'_>,
        graph: &mut Builder<'_>,
        arena: Arena<'_>,
        comparison: Option<&cmake::Comparison<'_>>,
        findings: &mut dyn FnMut(Finding<'_>),
    ) -> Result<()> {
        let (project, args) = (job.project, &job.project.evidence);
        self.load_listing(project, graph)?;
        let Some(Ok(listing)) = &self.listing else { return Ok(()) };
        let depfiles = given_depfiles(project, &self.tree.root)?;
        let depfiles: Option<Vec<_>> =
            depfiles.as_ref().map(|files| files.iter().map(|file| disk::bytes(file)).collect());
        let moved: Vec<(PathBuf, _)> = args
            .map_root
            .iter()
            .map(|(old, new)| (old.components().collect(), disk::resolve(new)))
            .collect();
        let moved: Vec<_> =
            moved.iter().map(|(old, new)| (disk::bytes(old), disk::bytes(new))).collect();
        let declarations = project.config.declarations();

        let mut evidence = Evidence::default();
        evidence.project_root = disk::bytes(&project.root);
        evidence.repository_root =
            disk::bytes(project.git.as_ref().map_or(&project.root, |git| &git.top));
        evidence.build_root = disk::bytes(&self.tree.root);
        evidence.reply = disk::bytes(&self.tree.reply);
        evidence.index = args
            .cmake_index
            .as_deref()
            .and_then(Path::file_name)
            .map(|name| name.as_encoded_bytes());
        evidence.configuration = self.tree.configuration.as_deref();
        evidence.listing = listing;
        evidence.depfiles = depfiles.as_deref();
        evidence.moved = &moved;
        evidence.changed = &job.change.paths;
        evidence.declarations = &declarations;
        evidence.scrutiny = self.scrutiny;
        evidence.comparison = comparison;
        Ok(cmake::describe(&evidence, &Disk, graph, arena, findings)?)
    }

    /// Gets the listing if it is not at hand, and tells `graph` if there is none to be had.
    fn load_listing(&mut self, project: &Project, graph: &mut Builder<'_>) -> Result<()> {
        self.ask_tools(project);
        match &self.listing {
            Some(Err(reason)) => Ok(graph.global_gap(GapKind::NoTestList, reason)?),
            _ => Ok(()),
        }
    }
}

impl Ecosystem for CMake {
    fn runner(&self) -> Runner {
        Runner::CTest
    }

    fn set_up(&mut self, _project: &Project) -> Result<()> {
        self.tree.ask_for_reply()?;
        build::configure(&self.tree).map_err(|fault| Error::input(fault.message))
    }

    fn prepare(&mut self, job: Job<'_>, args: &RunArgs) -> Result<()> {
        ctest::check_arguments(&args.runner_args)?;
        self.tree.check_is_own(job.project)?;
        match (job.project.evidence.assume_built, args.no_build) {
            (false, _) => self.scrutiny = Scrutiny::Thorough,
            (true, true) => {}
            (true, false) => {
                return Err(Error::usage("`run` takes --assume-built only with --no-build"));
            }
        }
        if args.no_build {
            self.listing = Some(ctest::list(&self.tree));
        } else {
            self.fault = self.bring_up_to_date(job)?.err();
            self.scrutiny = Scrutiny::Built;
            self.listing.get_or_insert_with(|| ctest::list(&self.tree));
        }
        Ok(())
    }

    fn ask_tools(&mut self, project: &Project) {
        self.listing.get_or_insert_with(|| match &project.evidence.ctest_info {
            Some(file) => disk::read_text(file, 1 << 30)
                .map_err(|_| "the file of --ctest-info cannot be read".into()),
            None => ctest::list(&self.tree),
        });
    }

    fn describe(
        &mut self,
        job: Job<'_>,
        _: Lifetime,
        graph: &mut Builder<'_>,
        arena: Arena<'_>,
    ) -> Result<()> {
        match &job.change.comparison {
            Some(comparison) => comparison.lend(job.project, |request| {
                self.read(job, graph, arena, Some(request), &mut |_| {})
            }),
            None => self.read(job, graph, arena, None, &mut |_| {}),
        }
    }

    fn list_tests(
        &mut self,
        job: Job<'_>,
        graph: &mut Builder<'_>,
        arena: Arena<'_>,
    ) -> Result<()> {
        self.load_listing(job.project, graph)?;
        match &self.listing {
            Some(Ok(listing)) => Ok(cmake::list_tests(listing, graph, arena)?),
            _ => Ok(()),
        }
    }

    fn run(&mut self, _job: Job<'_>, args: &RunArgs, tests: &[Chosen]) -> Result<Vec<Part>> {
        let part = Part::new(Runner::CTest, tests);
        Ok(vec![match (self.fault.take(), &self.listing) {
            (Some(fault), _) => part.with_fault(fault),
            (None, Some(Ok(listing))) if !tests.is_empty() => {
                ctest::run(&self.tree, listing, tests, &args.runner_args)?
            }
            (None, _) => part,
        }])
    }

    fn default_receipt(&self, args: &RunArgs) -> Option<PathBuf> {
        let shard = args.shard.map(|shard| format!("-{}-of-{}", shard.index(), shard.count()));
        let name = format!("Testing/testsift-receipt{}.json", shard.unwrap_or_default());
        self.tree.is_configured().then(|| self.tree.root.join(name))
    }
}

/// The depfiles that `--dep-list` or `--dep-root` give.
fn given_depfiles(project: &Project, build_root: &Path) -> Result<Option<Vec<PathBuf>>> {
    let mut files = Vec::new();
    if let Some(list) = &project.evidence.dep_list {
        let text = disk::read_text(list, 256 << 20)?;
        path_list::read(&text, |path| files.push(build_root.join(disk::path(path.trim_ascii()))))
            .map_err(|error| Error::in_file(list, &text, error))?;
    } else if let Some(top) = &project.evidence.dep_root {
        let found = walkdir::WalkDir::new(disk::resolve(top))
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path());
        files.extend(
            found.filter(|file| file.extension().is_some_and(|extension| extension == "d")),
        );
    } else {
        return Ok(None);
    }
    files.sort();
    Ok(Some(files))
}
