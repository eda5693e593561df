//! Finds a project's build tree, and reads from its cache how to drive it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::args::EvidenceArgs;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::project::Project;
use crate::term::{self, shown};

const CACHE: &str = "CMakeCache.txt";
const API: &str = ".cmake/api/v1";

pub(super) struct Tree {
    /// Absolute, with symbolic links resolved.
    pub(super) root: PathBuf,
    pub(super) reply: PathBuf,
    /// What `ctest -C` and `cmake --build --config` get.
    pub(super) configuration: Option<String>,
    /// The project root, to configure from if there is no cache yet.
    pub(super) sources: PathBuf,
    cache: String,
}

/// The top of the CMake project that the current directory is in, or that a build tree is for.
/// `directories` are the current one and those above it, nearest first.
pub(crate) fn root(directories: &[&Path], args: &EvidenceArgs) -> Option<PathBuf> {
    let around = directories.iter().copied().find(|dir| dir.join(CACHE).is_file());
    let home = args.build_root.as_deref().or(around).and_then(|tree| home(&read_cache(tree)));
    let is_project = |dir: &&&Path| dir.join("CMakeLists.txt").is_file();
    let top = directories.iter().skip_while(|dir| !is_project(dir)).take_while(is_project).last();
    match (top, home) {
        (Some(top), Some(home)) if top.starts_with(&home) || directories.contains(&&*home) => {
            Some(home)
        }
        (Some(top), _) => Some(top.to_path_buf()),
        (None, home) => home,
    }
}

impl Tree {
    pub(super) fn find(project: &Project) -> Result<Option<Self>> {
        let args = &project.evidence;
        let reply = args.cmake_reply.as_deref().map(disk::resolve).or_else(|| {
            let index =
                args.cmake_index.as_deref().filter(|index| index.components().count() > 1)?;
            Some(disk::resolve(index.parent()?))
        });
        let of_reply =
            reply.as_deref().filter(|reply| reply.ends_with(Path::new(API).join("reply")));
        let named = args.build_root.as_deref().map(disk::resolve);
        let named = named.or(of_reply.and_then(|reply| Some(reply.ancestors().nth(4)?.to_owned())));
        let configured =
            project.config.build.as_ref().map(|tree| disk::resolve(&project.root.join(tree)));
        let Some(root) =
            named.or(configured).map_or_else(|| search(project), |root| Ok(Some(root)))?
        else {
            return Ok(None);
        };
        term::detail(format_args!("build tree: {}", shown(&root)));
        let reply = reply.unwrap_or_else(|| root.join(API).join("reply"));
        let mut tree = Tree {
            cache: read_cache(&root),
            sources: project.root.clone(),
            configuration: None,
            root,
            reply,
        };
        tree.configuration = tree.choose_configuration(args.configuration.as_deref())?;
        Ok(Some(tree))
    }

    pub(super) fn is_configured(&self) -> bool {
        self.root.join(CACHE).is_file()
    }

    /// Rereads the cache after a first configure.
    pub(super) fn refresh(&mut self) -> Result<()> {
        self.cache = read_cache(&self.root);
        self.configuration = self.choose_configuration(self.configuration.as_deref())?;
        Ok(())
    }

    /// Leaves the File API query, which the next configure answers.
    pub(super) fn ask_for_reply(&self) -> Result<()> {
        let query = self.root.join(API).join("query/client-testsift");
        fs::create_dir_all(&query).on("cannot create", &query)?;
        ["codemodel-v2", "cmakeFiles-v1"]
            .map(|kind| query.join(kind))
            .iter()
            .try_for_each(|file| fs::write(file, "").on("cannot write", file))
    }

    /// Building and testing a tree that was made elsewhere would test other sources than these.
    pub(super) fn check_is_own(&self, project: &Project) -> Result<()> {
        let recorded = |name| setting(&self.cache, name).map(|path| disk::resolve(Path::new(path)));
        let related =
            |home: &PathBuf| home.starts_with(&project.root) || project.root.starts_with(home);
        let foreign = recorded("CMAKE_HOME_DIRECTORY").filter(|home| !related(home));
        match foreign.or(recorded("CMAKE_CACHEFILE_DIR").filter(|tree| *tree != self.root)) {
            None => Ok(()),
            Some(place) => Err(Error::input(format_args!(
                "the build tree {} was configured for {}",
                shown(&self.root),
                shown(&place)
            ))
            .hint(
                "`select` can read a tree that was made elsewhere, but `run` needs one made here",
            )),
        }
    }

    /// `cmake`, or `ctest`: the one that made the tree if it is still there, else the one on PATH.
    pub(super) fn tool(&self, name: &str) -> Command {
        let key = if name == "ctest" { "CMAKE_CTEST_COMMAND" } else { "CMAKE_COMMAND" };
        Command::new(
            setting(&self.cache, key).filter(|path| Path::new(path).is_file()).unwrap_or(name),
        )
    }

    fn choose_configuration(&self, wanted: Option<&str>) -> Result<Option<String>> {
        let is_multi = setting(&self.cache, "CMAKE_GENERATOR")
            .is_some_and(|name| name.ends_with("Multi-Config"));
        let Some(types) = setting(&self.cache, "CMAKE_CONFIGURATION_TYPES").filter(|_| is_multi)
        else {
            return Ok(wanted.or(setting(&self.cache, "CMAKE_BUILD_TYPE")).map(String::from));
        };
        let types: Vec<&str> = types.split(';').collect();
        let choices = || format!("give --configuration with one of: {}", types.join(", "));
        if let Some(wanted) = wanted {
            let known = types.iter().find(|name| name.eq_ignore_ascii_case(wanted));
            let unknown = || {
                Error::usage(format_args!("the build tree has no configuration {wanted:?}"))
                    .hint(choices())
            };
            return known.map(|name| Some(name.to_string())).ok_or_else(unknown);
        }
        let log = fs::read_to_string(self.root.join(".ninja_log")).unwrap_or_default();
        match types.iter().filter(|name| log.contains(&format!(".dir/{name}/"))).collect::<Vec<_>>()
            [..]
        {
            [built] => Ok(Some(built.to_string())),
            [] => Ok(Some(
                setting(&self.cache, "CMAKE_DEFAULT_BUILD_TYPE").unwrap_or(types[0]).to_owned(),
            )),
            _ => {
                Err(Error::usage("the build tree has several configurations built").hint(choices()))
            }
        }
    }
}

/// The one build tree in or beside the project. A project that has none yet gets `build`.
fn search(project: &Project) -> Result<Option<PathBuf>> {
    let here = disk::resolve(Path::new("."));
    if let Some(tree) = here.ancestors().find(|dir| {
        dir.join(CACHE).is_file() && (!dir.join("CMakeLists.txt").exists() || **dir == project.root)
    }) {
        return Ok(Some(tree.to_owned()));
    }
    let is_for_project = |tree: &PathBuf| {
        let home = setting(&read_cache(tree), "CMAKE_HOME_DIRECTORY")
            .map(|home| disk::resolve(Path::new(home)));
        home.is_some_and(|home| home == project.root)
    };
    let mut trees = Vec::new();
    let mut level = vec![project.root.clone()];
    for _depth in 0..3 {
        let (found, others): (Vec<_>, Vec<_>) =
            level.iter().flat_map(|dir| children(dir)).partition(|dir| dir.join(CACHE).is_file());
        trees = found.iter().map(|tree| disk::resolve(tree)).collect();
        if !trees.is_empty() {
            break;
        }
        level = others;
    }
    let is_cmake = project.root.join("CMakeLists.txt").is_file();
    if trees.is_empty() && is_cmake {
        trees.extend(project.root.parent().into_iter().flat_map(children).filter(is_for_project));
    }
    trees.sort();
    trees.dedup();
    if trees.len() > 1 && trees.iter().any(is_for_project) {
        trees.retain(is_for_project);
    }
    if trees.len() > 1 {
        let names: Vec<_> = trees
            .iter()
            .map(|tree| shown(tree.strip_prefix(&project.root).unwrap_or(tree)).to_string())
            .collect();
        return Err(Error::usage(format_args!(
            "the project has several build trees: {}",
            names.join(", ")
        ))
        .hint("choose one with --build-root, or with `build = \"DIR\"` in testsift.toml"));
    }
    Ok(trees.pop().or(is_cmake.then(|| project.root.join("build"))))
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    entries
        .filter(|entry| !matches!(entry.file_name().as_encoded_bytes(), b".git" | b"node_modules"))
        .map(|entry| entry.path())
        .collect()
}

fn read_cache(tree: &Path) -> String {
    String::from_utf8_lossy(&fs::read(tree.join(CACHE)).unwrap_or_default()).into_owned()
}

fn home(cache: &str) -> Option<PathBuf> {
    Path::new(setting(cache, "CMAKE_HOME_DIRECTORY")?).canonicalize().ok()
}

/// The value of a cache entry, unless it is empty.
fn setting<'c>(cache: &'c str, name: &str) -> Option<&'c str> {
    let entry = cache.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(entry.split_once('=')?.1).filter(|value| !value.is_empty())
}
