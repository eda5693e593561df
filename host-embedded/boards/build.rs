//! Lays out the image: the board's memory map, the stack's size, the baud rate and a snapshot.

use std::path::{Path, PathBuf};
use std::{env, fs};

const BOARDS: &[(&str, bool)] =
    &[("stm32f405", cfg!(feature = "stm32f405")), ("mps2-an386", cfg!(feature = "mps2-an386"))];

fn main() {
    if let Err(message) = prepare() {
        println!("cargo::error={message}");
    }
}

fn prepare() -> Result<(), String> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let chosen: Vec<_> = BOARDS.iter().filter(|(_, is_chosen)| *is_chosen).collect();
    let [(board, _)] = chosen[..] else {
        return Err("choose one board by its feature, or run host-embedded/build".into());
    };
    println!("cargo::rerun-if-changed=memory");
    let stack = match number("TESTSIFT_STACK_BYTES")? {
        Some(bytes) => format!("_stack_bytes = {bytes};\n"),
        None => String::new(),
    };
    write(&out.join("memory.x"), format!("{stack}INCLUDE {board}.x\nINCLUDE layout.x\n"))?;
    // Without a peripheral access crate, the binary itself lists its interrupt handlers.
    if cfg!(feature = "mps2-an386") {
        write(&out.join("device.x"), "")?;
    }
    let baud = number("TESTSIFT_BAUD")?.unwrap_or(115_200);
    if !(9_600..=1_000_000).contains(&baud) {
        return Err(format!("the baud rate must be from 9600 to 1000000, not {baud}"));
    }
    write(&out.join("baud.rs"), baud.to_string())?;
    write(&out.join("snapshot"), snapshot()?)?;

    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rustc-link-search={}/memory", env!("CARGO_MANIFEST_DIR"));
    for argument in ["--nmagic", "-Tlink.x", "-Tdefmt.x"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// The sections of the snapshot that a board reads. Its digest is then the one a host asks for.
#[cfg(feature = "linked-snapshot")]
fn snapshot() -> Result<Vec<u8>, String> {
    println!("cargo::rerun-if-env-changed=TESTSIFT_SNAPSHOT");
    let Ok(path) = env::var("TESTSIFT_SNAPSHOT") else { return Ok(Vec::new()) };
    println!("cargo::rerun-if-changed={path}");
    let bytes = fs::read(&path).map_err(|e| format!("{path}: {e}"))?;
    let snapshot =
        testsift_core::snapshot::Snapshot::open(&bytes).map_err(|e| format!("{path}: {e}"))?;
    let mut graph = Vec::new();
    snapshot.write(&mut |bytes: &[u8]| graph.extend_from_slice(bytes), &[]);
    Ok(graph)
}

#[cfg(not(feature = "linked-snapshot"))]
fn snapshot() -> Result<Vec<u8>, String> {
    Ok(Vec::new())
}

fn number(variable: &str) -> Result<Option<u32>, String> {
    println!("cargo::rerun-if-env-changed={variable}");
    let text = env::var(variable).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| format!("{variable}: `{text}` is not a number")))
        .transpose()
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), String> {
    fs::write(path, contents).map_err(|e| format!("{}: {e}", path.display()))
}
