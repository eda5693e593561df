//! Finds the project's interpreter, and the environment to start it in. Nothing is ever installed.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables that would change what runs, or whether assertions hold, behind the receipt's back.
const CLEARED: [&str; 3] = ["PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONOPTIMIZE"];

/// The interpreter for the project in `directory`: the one that the user names, else that of a
/// nested project's own environment, the active one, the root's, or the one on `PATH`.
pub(super) fn find(
    flag: Option<&Path>,
    setting: Option<&Path>,
    root: &Path,
    directory: &Path,
) -> PathBuf {
    // A bare name is looked up on `PATH`. Links stay, since a link is what makes an environment.
    let locate = |base: &Path, named: &Path| match named.components().count() {
        1 => named.to_owned(),
        _ => std::path::absolute(base.join(named)).unwrap_or_else(|_| named.to_owned()),
    };
    let named = flag.map(|flag| locate(Path::new("."), flag)).or(setting.map(|s| locate(root, s)));
    let local = |directory: &Path| [".venv", "venv", "env"].map(|name| directory.join(name));
    let active = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(From::from);
    let nested = directory.ancestors().take_while(|&up| up != root).flat_map(local);
    let environments =
        nested.chain(active("VIRTUAL_ENV")).chain(local(root)).chain(active("CONDA_PREFIX"));
    let mut interpreters = environments.map(|environment| environment.join("bin/python"));
    named.or_else(|| interpreters.find(|python| python.is_file())).unwrap_or("python3".into())
}

/// A command for `python` that passes on the user's variables, such as a rig's port.
pub(super) fn command(python: &Path, temporary: &Path) -> Command {
    let mut command = Command::new(python);
    CLEARED.iter().for_each(|name| _ = command.env_remove(name));
    command.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1").env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("PYTHONUNBUFFERED", "1").env("TMPDIR", temporary);
    // Both stages must put the members of a set in one order, or their test ids may differ.
    if !env::var("PYTHONHASHSEED").is_ok_and(|seed| seed.parse::<u32>().is_ok()) {
        command.env("PYTHONHASHSEED", "0");
    }
    // Tests that start `python` or a console script expect the environment to be active.
    let bin =
        python.parent().filter(|bin| bin.is_absolute() && bin.join("../pyvenv.cfg").is_file());
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = bin.map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
    if let Ok(path) = env::join_paths(path) {
        command.env("PATH", path);
    }
    command
}
