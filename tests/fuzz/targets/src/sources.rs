//! Seeds and keywords from this repository's fixtures, tests and code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(name)
}

pub(crate) fn read(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The file `name`, or each file below it, with the extension `extension`.
pub(crate) fn files(name: &str, extension: &'static str) -> impl Iterator<Item = Vec<u8>> + use<> {
    let entries = walkdir::WalkDir::new(path(name)).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(move |path| path.extension().is_some_and(|found| found == extension))
        .map(|path| std::fs::read(path).unwrap())
}

/// The string literals of the Rust files at `name`, near enough: only simple escapes are resolved.
pub(crate) fn literals(name: &str) -> BTreeSet<Vec<u8>> {
    let mut found = BTreeSet::new();
    for text in files(name, "rs") {
        let mut rest = &text[..];
        loop {
            rest = match rest {
                [] => break,
                [b'\'', b'"', b'\'', after @ ..] => after,
                [b'r', b'#', b'"', after @ ..] => {
                    let literal = crate::split(after, b"\"#").next().unwrap();
                    found.insert(literal.to_vec());
                    after.get(literal.len() + 2..).unwrap_or_default()
                }
                [b'"', after @ ..] => {
                    let (literal, after) = unescape(after);
                    found.insert(literal);
                    after
                }
                [_, after @ ..] => after,
            };
        }
    }
    found.remove(&Vec::new());
    found
}

/// The text up to the closing quote, and what follows it.
fn unescape(mut rest: &[u8]) -> (Vec<u8>, &[u8]) {
    let mut text = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return (text, rest),
            [b'"', after @ ..] => return (text, after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        text.push(byte);
        rest = after;
    }
}
