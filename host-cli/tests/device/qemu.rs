//! Builds images and boots them.

use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use rustix::fs::{FlockOperation, Mode, OFlags};

use crate::support::{Ran, Sandbox, repository};

pub(crate) const STM32: &str = "stm32f405";
pub(crate) const MPS2: &str = "mps2-an386";

/// An emulated board. It is switched off when dropped.
pub(crate) struct Board {
    /// What `--device` takes.
    pub(crate) address: String,
    pub(crate) name: &'static str,
    pub(crate) image: PathBuf,
    pub(crate) log: PathBuf,
    qemu: Child,
    _qemu_output: BufReader<PipeReader>,
    /// QEMU looks for a new user of its terminal only once a second, unless one never leaves.
    _terminal: Option<OwnedFd>,
    _files: tempfile::TempDir,
}

impl Board {
    pub(crate) fn on_tcp(name: &'static str) -> Self {
        Board::boot(name, &[], "tcp:0")
    }

    /// `options` are those of `host-embedded/build`, and `link` is that of `host-embedded/emulate`.
    pub(crate) fn boot(name: &'static str, options: &[&str], link: &str) -> Self {
        let files = tempfile::tempdir().unwrap();
        let (image, log) = (files.path().join("image.elf"), files.path().join("log"));
        // QEMU announces its link before it opens the log, and a test may look at once.
        std::fs::write(&log, "").unwrap();
        match options {
            [] => std::fs::write(&image, plain_image(name)).unwrap(),
            _ => _ = build(name, options, &image).expect(0),
        }

        let (output, writer) = std::io::pipe().unwrap();
        let qemu = Command::new(repository().join("host-embedded/emulate"))
            .args([name, image.to_str().unwrap(), link, &format!("file:{}", log.display())])
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let mut output = BufReader::new(output);
        let address = read_address(&mut output);
        let terminal = address.starts_with('/').then(|| {
            rustix::fs::open(
                &address,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )
            .unwrap()
        });
        Board {
            address,
            name,
            image,
            log,
            qemu,
            _qemu_output: output,
            _terminal: terminal,
            _files: files,
        }
    }

    /// Runs `testsift ARGS --device` with this board. A busy machine may stall the emulator.
    pub(crate) fn testsift(&self, sandbox: &Sandbox, args: &[&str]) -> Ran {
        sandbox.testsift(&[args, &["--device", &self.address, "--device-timeout", "300"]].concat())
    }

    /// Like [`Farm::agrees`], for one board.
    #[track_caller]
    pub(crate) fn agrees(&self, sandbox: &Sandbox, args: &[&str]) -> Ran {
        let host = sandbox.testsift(args);
        self.assert_same(&self.testsift(sandbox, args), &host, args);
        host
    }

    #[track_caller]
    fn assert_same(&self, ran: &Ran, host: &Ran, args: &[&str]) {
        assert_eq!(
            (ran.status, &ran.stderr, &ran.stdout),
            (host.status, &host.stderr, &host.stdout),
            "{args:?} on {} at {}",
            self.name,
            self.address
        );
    }

    pub(crate) fn info(&self) -> serde_json::Value {
        self.testsift(&Sandbox::new(), &["device", "info", "--json"]).expect(0).json()
    }

    /// The decoded log so far.
    pub(crate) fn log(&self) -> String {
        let [log, image] = [&self.log, &self.image].map(|path| path.to_str().unwrap());
        Sandbox::new()
            .testsift(&["device", "logs", "--device", log, "--image", image])
            .expect(0)
            .stdout
    }

    /// Asserts that the board has never crashed, and has kept a reserve of stack.
    #[track_caller]
    pub(crate) fn assert_healthy(&self) {
        let info = self.info();
        let [peak, size] =
            ["stack_peak_bytes", "stack_bytes"].map(|key| info[key].as_u64().unwrap());
        println!("{}: stack peak {peak} of {size} bytes", self.name);
        assert_eq!(info["last_reset"], "power-on or external reset", "{}", self.log());
        assert!(peak > 0 && peak + 1024 <= size, "{}: {peak} of {size} bytes of stack", self.name);
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}

/// Both boards, each over TCP and over a pseudo-terminal.
pub(crate) struct Farm(Vec<Board>);

impl Farm {
    pub(crate) fn boot() -> Self {
        let wirings = [(STM32, "tcp:0"), (STM32, "pty"), (MPS2, "tcp:0"), (MPS2, "pty")];
        Farm(wirings.into_iter().map(|(name, link)| Board::boot(name, &[], link)).collect())
    }

    pub(crate) fn boards(&self) -> &[Board] {
        &self.0
    }

    /// Runs a command on the host and on every board, asserts that all print the same and exit
    /// alike, and returns that.
    #[track_caller]
    pub(crate) fn agrees(&self, sandbox: &Sandbox, args: &[&str]) -> Ran {
        let host = sandbox.testsift(args);
        let on_boards: Vec<Ran> = std::thread::scope(|scope| {
            let ask = |board| scope.spawn(move || Board::testsift(board, sandbox, args));
            let asked: Vec<_> = self.0.iter().map(ask).collect();
            asked.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        self.0.iter().zip(on_boards).for_each(|(board, ran)| board.assert_same(&ran, &host, args));
        host
    }

    #[track_caller]
    pub(crate) fn assert_healthy(&self) {
        self.0.iter().for_each(Board::assert_healthy);
    }
}

/// The image that no option changes, built once.
fn plain_image(name: &str) -> &'static [u8] {
    static IMAGES: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
    IMAGES[usize::from(name == STM32)].get_or_init(|| {
        let sandbox = Sandbox::new();
        let image = sandbox.root.join("image.elf");
        build(name, &[], &image).expect(0);
        std::fs::read(image).unwrap()
    })
}

/// Runs `host-embedded/build`.
pub(crate) fn build(name: &str, options: &[&str], image: &Path) -> Ran {
    let _building = lock_builds();
    let script = repository().join("host-embedded/build");
    let args = [&[name, "-o", image.to_str().unwrap()], options].concat();
    Sandbox::new().run(script.to_str().unwrap(), &args)
}

/// Builds with different options write the same file before they copy it, so they take turns.
pub(crate) fn lock_builds() -> File {
    let lock = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware.lock")).unwrap();
    rustix::fs::flock(&lock, FlockOperation::LockExclusive).unwrap();
    lock
}

/// Finds the link's address in what QEMU prints as it starts.
fn read_address(output: &mut impl BufRead) -> String {
    let mut seen = String::new();
    loop {
        assert_ne!(output.read_line(&mut seen).unwrap(), 0, "QEMU did not start: {seen}");
        if let Some(start) = seen.find("tcp:127.0.0.1:").or(seen.find("/dev/pts/")) {
            return seen[start..].split([' ', ',', '\n']).next().unwrap().to_owned();
        }
    }
}
