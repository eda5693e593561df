//! Finds the pytest projects among a repository's files, and the settings that each runs under.

use std::collections::BTreeSet;

use testsift_core::python::{self, CONFIG_FILES, Listing, PACKAGING_FILES};
use testsift_core::{glob, path};

use super::ini::{self, Options, Version};
use super::settings::Settings;
use super::state::State;
use crate::config::texts;
use crate::disk;

/// Directories whose projects are copies or other people's.
const UNSEARCHED: [&str; 4] = [".*", "dist", "node_modules", "site-packages"];

/// A directory in which pytest is started.
pub(super) struct Suite {
    /// From the root; empty for the root itself.
    pub(super) directory: String,
    /// As pytest 8 and as pytest 9 see it.
    pub(super) readings: [Reading; 2],
    /// The place and the cause, if its settings cannot be read.
    pub(super) fault: Option<String>,
    /// Modules of its own that it registers as plugins.
    plugins: Vec<String>,
}

#[derive(Default, PartialEq)]
pub(super) struct Reading {
    /// The file that the settings come from, from the root.
    pub(super) file: Option<String>,
    /// `addopts` ends with the arguments that testsift passes on.
    options: Options,
}

impl Suite {
    /// The root, and each directory below it that has settings of its own. Outer ones come first.
    pub(super) fn find_all(state: &State, settings: &Settings, arguments: &[String]) -> Vec<Suite> {
        let is_marker = |file: &&[u8]| {
            let mut names = CONFIG_FILES.iter().chain(&PACKAGING_FILES);
            names.any(|name| name.as_bytes() == path::file_name(file))
        };
        let is_searched = |directory: &&[u8]| {
            let mut skipped = texts(&settings.exclude).chain(UNSEARCHED);
            !skipped.any(|pattern| glob::covers(pattern.as_bytes(), directory))
        };
        let marked = state.paths().filter(is_marker).map(path::parent).filter(is_searched);
        let directories: BTreeSet<_> =
            marked.filter_map(|directory| str::from_utf8(directory).ok()).chain([""]).collect();
        let mut suites: Vec<Suite> = Vec::new();
        for directory in directories {
            let suite = Suite::read(state, directory, arguments);
            let mut above = path::ancestors(directory.as_bytes());
            // A package without settings joins the project around it, if anything makes that one.
            let stands_alone = !above.any(|up| {
                state.has(&[up, b"/conftest.py"].concat()[usize::from(up.is_empty())..])
                    || suites.iter().any(|s| s.directory.as_bytes() == up && s.is_configured())
            });
            let is_package =
                PACKAGING_FILES.iter().any(|name| state.has(suite.path(name).as_bytes()));
            if directory.is_empty() || suite.is_configured() || is_package && stands_alone {
                suites.push(suite);
            }
        }
        suites
    }

    fn read(state: &State, directory: &str, arguments: &[String]) -> Suite {
        let (readings, fault, plugins) = Default::default();
        let mut suite = Suite { directory: directory.to_owned(), readings, fault, plugins };
        suite.readings = [Version::Eight, Version::Nine].map(|version| {
            let mut reading = suite.reading(state, version);
            reading.add_arguments(arguments);
            reading
        });
        let manifests =
            PACKAGING_FILES.iter().filter_map(|n| state.content(suite.path(n).as_bytes()));
        suite.plugins = manifests.flat_map(|text| registered_plugins(&text)).collect();
        suite
    }

    /// One file wins, and nothing is merged.
    fn reading(&mut self, state: &State, version: Version) -> Reading {
        for name in CONFIG_FILES {
            let file = self.path(name);
            let Some(text) = state.content(file.as_bytes()) else { continue };
            match ini::read(name, &text, version) {
                Ok(Some(options)) => return Reading { file: Some(file), options },
                // A template or a test's data can look like settings, and pytest never reads those.
                Err(fault) if self.directory.is_empty() || self.has_test_names(state) => {
                    self.fault = Some(format!("{file}:{fault}"));
                    return Reading { file: Some(file), options: Options::new() };
                }
                Ok(None) | Err(_) => {}
            }
        }
        Reading::default()
    }

    fn has_test_names(&self, state: &State) -> bool {
        let inside = |file| path::strip_dir(file, self.directory.as_bytes());
        state.paths().filter_map(inside).any(|file| is_test_name(path::file_name(file)))
    }

    pub(super) fn is_configured(&self) -> bool {
        self.readings.iter().any(|reading| reading.file.is_some())
    }

    /// The path from the root of `inner`, which is given from this project.
    pub(super) fn path(&self, inner: &str) -> String {
        if self.directory.is_empty() { inner.into() } else { format!("{}/{inner}", self.directory) }
    }
}

impl Reading {
    fn add_arguments(&mut self, arguments: &[String]) {
        let all = self.options.entry("addopts".into()).or_default();
        all.extend_from_slice(arguments);
        let all = all.clone();
        for (index, word) in all.iter().enumerate() {
            let setting = match word.as_str() {
                "-o" | "--override-ini" => all.get(index + 1).map(String::as_str),
                word => word.strip_prefix("--override-ini=").or(word.strip_prefix("-o")),
            };
            match setting.and_then(|setting| setting.split_once('=')) {
                Some(("addopts", value)) => {
                    let words = ini::words(value).into_iter().chain(arguments.iter().cloned());
                    self.options.insert("addopts".into(), words.collect());
                }
                Some((key, value)) => _ = self.options.insert(key.into(), ini::words(value)),
                None => {}
            }
        }
    }

    /// The dotted names that pytest imports for these settings: the categories of warning filters,
    /// and Django's settings.
    fn imports(&self) -> impl Iterator<Item = &str> {
        let words = |key| self.options.get(key).into_iter().flatten();
        let filters = words("filterwarnings").chain(words("addopts"));
        let fields = filters.flat_map(|word| word.split(':').skip(1)).map(str::trim);
        let mut before = "";
        let django = words("addopts").filter_map(move |word| {
            let follows_flag = std::mem::replace(&mut before, word) == "--ds";
            word.strip_prefix("--ds=").or(follows_flag.then_some(word))
        });
        let django = django.chain(words("DJANGO_SETTINGS_MODULE").map(String::as_str));
        fields.filter(|field| field.contains('.')).chain(django)
    }

    pub(super) fn words(&self, key: &str) -> Option<Vec<&str>> {
        self.options.get(key).map(|words| words.iter().map(String::as_str).collect())
    }
}

/// Whether pytest collects a file of this name when nothing says otherwise.
pub(super) fn is_test_name(name: &[u8]) -> bool {
    name.starts_with(b"test_") && name.ends_with(b".py") || name.ends_with(b"_test.py")
}

/// The dotted words that follow `pytest11` in any of the formats that declare entry points. Those
/// that name no module of the project lead nowhere.
fn registered_plugins(manifest: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(manifest);
    let Some((_, rest)) = text.split_once("pytest11") else { return Vec::new() };
    let table = rest.split("\n[").next().and_then(|rest| rest.split('}').next());
    let values = table.into_iter().flat_map(|table| table.split('=').skip(1));
    let is_name = |c: char| c.is_alphanumeric() || "._".contains(c);
    let module = |value: &str| value.split(|c| !is_name(c)).find(|w| !w.is_empty()).map(From::from);
    values.filter_map(module).collect()
}

/// Lends `then` the core's view of the files and the projects.
pub(super) fn with_listing<T>(
    state: &State,
    suites: &[Suite],
    settings: &Settings,
    changed: &[&[u8]],
    then: impl FnOnce(&Listing<'_>) -> T,
) -> T {
    let aliases = state.aliases();
    let links: Vec<(&[u8], &[u8])> = aliases.iter().map(|(from, to)| (&from[..], *to)).collect();
    let present: Vec<_> = state.paths().chain(links.iter().map(|link| link.0)).collect();
    let keys = ["testpaths", "python_files", "norecursedirs", "pythonpath", "addopts"];
    let mut words = Vec::new();
    for suite in suites {
        let distinct = if suite.readings[0] == suite.readings[1] { 1 } else { 2 };
        for reading in &suite.readings[..distinct] {
            let plugins: Vec<_> =
                suite.plugins.iter().map(String::as_str).chain(reading.imports()).collect();
            words.push((&suite.directory, keys.map(|key| reading.words(key)), plugins));
        }
    }
    let mut projects = Vec::new();
    for (directory, [testpaths, files, skipped, pythonpath, options], plugins) in &words {
        let mut project = python::Project::default();
        project.directory = directory;
        project.testpaths = testpaths.as_deref().unwrap_or_default();
        project.python_files = files.as_deref();
        project.norecursedirs = skipped.as_deref();
        project.pythonpath = pythonpath.as_deref().unwrap_or_default();
        project.options = options.as_deref().unwrap_or_default();
        project.plugins = plugins;
        project.settle_testpaths(&present);
        projects.push(project);
    }
    let excluded: Vec<_> = texts(&settings.exclude).collect();
    let collects: Option<Vec<_>> = settings.collects.as_deref().map(|all| texts(all).collect());

    let mut listing = Listing::default();
    listing.root = disk::bytes(&state.root);
    listing.present = &present;
    listing.changed = changed;
    listing.links = &links;
    listing.projects = &projects;
    listing.excluded = &excluded;
    listing.collects = collects.as_deref();
    then(&listing)
}
