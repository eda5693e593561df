//! The terminal: results on stdout, everything else on stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use clap::ColorChoice;
use testsift_core::selection::Style;
use testsift_core::sink::{Printable, Sink};

use crate::error::{Error, Result, exit};

static SETTINGS: OnceLock<(ColorChoice, bool)> = OnceLock::new();

pub(crate) fn configure(color: ColorChoice, verbose: bool) {
    SETTINGS.get_or_init(|| (color, verbose));
}

pub(crate) fn is_verbose() -> bool {
    SETTINGS.get().is_some_and(|&(_, verbose)| verbose)
}

pub(crate) fn stdout_style() -> Style {
    style(io::stdout().is_terminal())
}

pub(crate) fn stderr_style() -> Style {
    style(io::stderr().is_terminal())
}

fn style(is_terminal: bool) -> Style {
    let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    match SETTINGS.get().map(|&(color, _)| color) {
        Some(ColorChoice::Always) => Style::Colour,
        Some(ColorChoice::Auto) if is_terminal && !unwanted => Style::Colour,
        _ => Style::Plain,
    }
}

/// Sends what `write` produces to stdout. A reader that has gone away is no error.
pub(crate) fn print(write: impl FnOnce(&mut dyn Sink)) -> Result<()> {
    match send(io::stdout().lock(), write) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(exit::INTERNAL, format_args!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Sends what `write` produces to stderr. There is nowhere to report a failure to.
pub(crate) fn eprint(write: impl FnOnce(&mut dyn Sink)) {
    let _ = send(io::stderr().lock(), write);
}

/// Writes one line to stderr.
pub(crate) fn note(line: impl Display) {
    eprint(|sink| writeln!(sink, "{line}"));
}

/// Writes one line to stderr under `--verbose`.
pub(crate) fn detail(line: impl Display) {
    if is_verbose() {
        note(line);
    }
}

/// What `write` produces.
pub(crate) fn collect(write: impl FnOnce(&mut dyn Sink)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut |more: &[u8]| bytes.extend_from_slice(more));
    bytes
}

/// A path as text that is safe to print.
pub(crate) fn shown(path: &Path) -> Printable<'_> {
    Printable(path.as_os_str().as_bytes())
}

fn send(stream: impl Write, write: impl FnOnce(&mut dyn Sink)) -> io::Result<()> {
    let mut stream = BufWriter::with_capacity(1 << 16, stream);
    let mut result = Ok(());
    write(&mut |bytes: &[u8]| {
        if result.is_ok() {
            result = stream.write_all(bytes);
        }
    });
    result.and_then(|()| stream.flush())
}
