//! `--device` and `testsift device`: carries jobs to a board and their output back.
//!
//! The board does the work. When it cannot be reached the command fails; nothing here falls back
//! to the host.

mod args;
mod info;
mod logs;
mod wire;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

pub(crate) use args::{DeviceArgs, DeviceCommand};
use indicatif::{ProgressBar, ProgressStyle};
use testsift_core::link::{self, Client, Console, Event, Fault, Info, Job, Patience, Task};
use testsift_core::sink::Printable;
use testsift_core::snapshot::Snapshot;
use wire::{Address, Wire};

use crate::error::{Error, Result, exit};
use crate::{process, term};

/// Uploads of fewer bytes are over before a bar could be read.
const BAR_FROM_BYTES: usize = 4 * link::CHUNK_BYTES;

pub(crate) fn command(command: &DeviceCommand) -> Result<u8> {
    match command {
        DeviceCommand::Info(args) => info::command(args),
        DeviceCommand::Logs(args) => logs::command(args),
    }
}

/// What a job wrote, part by part, and the exit status of the command that it stands for.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) status: u8,
    parts: Vec<Vec<u8>>,
}

impl Answer {
    /// One part; it is empty if the job wrote nothing to it.
    pub(crate) fn part(&self, index: usize) -> &[u8] {
        self.parts.get(index).map_or(&[], Vec::as_slice)
    }
}

impl Console for Answer {
    fn put(&mut self, part: u8, bytes: &[u8]) {
        let part = usize::from(part);
        if part >= self.parts.len() {
            self.parts.resize(part + 1, Vec::new());
        }
        self.parts[part].extend_from_slice(bytes);
    }

    fn cancelled(&mut self) -> bool {
        process::was_interrupted()
    }
}

/// A board, and how to talk to it.
pub(crate) struct Device {
    address: Address,
    baud: u32,
    timeout: Duration,
}

impl Device {
    /// Has the board run `job`, uploading `snapshot` first unless the board holds it.
    pub(crate) fn run(&self, job: &Job<'_>, snapshot: Option<Snapshot<'_>>) -> Result<Answer> {
        let job = term::collect(|sink| job.encode(sink));
        let snapshot = snapshot.map(|snapshot| term::collect(|sink| snapshot.write(sink, &[])));
        self.ask(Task::Job { job: &job, snapshot: snapshot.as_deref() }, |info| {
            let (theirs, ours) = (Printable(info.firmware.as_bytes()), env!("CARGO_PKG_VERSION"));
            if info.firmware != ours {
                term::note(format_args!("note: the board runs testsift {theirs}; this is {ours}"));
            }
        })
    }

    fn ask(&self, task: Task<'_>, mut greeted: impl FnMut(&Info<'_>)) -> Result<Answer> {
        let mut wire = Wire::open(&self.address, self.baud, self.timeout)?;
        let (mut answer, mut bar) = (Answer::default(), UploadBar::default());
        let status = self.converse(task, &mut wire, &mut |event| match event {
            Event::Greeted(info) => {
                answer = Answer::default();
                greeted(&info);
            }
            Event::Uploaded { sent, total } => bar.show(sent, total),
            Event::Output { part, bytes } => answer.put(part, bytes),
            _ => {}
        });
        drop(bar);
        let (sent, received) = wire.traffic();
        term::detail(format_args!("link: sent {sent} bytes, received {received} bytes"));
        Ok(Answer { status: status?, ..answer })
    }

    fn converse(
        &self,
        task: Task<'_>,
        wire: &mut Wire,
        listener: &mut dyn FnMut(Event<'_>),
    ) -> Result<u8> {
        process::catch_interrupts();
        let start = Instant::now();
        let session = RandomState::new().hash_one(start) as u32;
        let mut client = Client::new(task, session, self.patience(), Duration::ZERO);
        let mut interrupted = None;
        let mut buffer = [0; 4096];
        loop {
            if process::was_interrupted() {
                client.cancel();
                // The user is waiting, so a board has less time than usual to say that it stopped.
                if interrupted.get_or_insert_with(Instant::now).elapsed() > self.timeout / 8 {
                    return Err(Error::new(exit::INTERRUPTED, "interrupted"));
                }
            }
            if let Some(frame) = client.transmit(start.elapsed()).map_err(|e| self.failure(e))? {
                wire.send(frame)?;
            }
            let bytes = wire.receive(&mut buffer, client.due().saturating_sub(start.elapsed()))?;
            let ended = client.receive(bytes, start.elapsed(), listener);
            if let Some(status) = ended.map_err(|error| self.failure(error))? {
                return Ok(status);
            }
        }
    }

    /// A request is repeated once it and its answer could both have crossed the line at leisure.
    fn patience(&self) -> Patience {
        const BITS_THERE_AND_BACK: u32 = 2 * 10 * (link::CHUNK_BYTES as u32 + 64);
        let on_the_line = Duration::from_secs(1) * BITS_THERE_AND_BACK / self.baud;
        Patience { retry: Duration::from_millis(400) + on_the_line, silence: self.timeout }
    }

    fn failure(&self, error: link::Error) -> Error {
        let message = format!("{}: {error}", self.address);
        let unavailable = Error::new(exit::NO_DEVICE, &message);
        match error {
            link::Error::Fault(Fault::Cancelled) => Error::new(exit::INTERRUPTED, message),
            link::Error::Fault(Fault::TooLarge(_)) => Error::input(message).code("TABLE_FULL"),
            link::Error::Silent => unavailable.code("DEVICE_SILENT").hint(
                "check its power, its wiring and --baud; a slow job needs a longer --device-timeout",
            ),
            link::Error::OtherVersion(_)
            | link::Error::Fault(Fault::BadSnapshot | Fault::Unreadable) => unavailable
                .code("DEVICE_VERSION")
                .hint("flash it with an image built from this version of testsift"),
            _ => unavailable.code("DEVICE_FAULT").hint("`testsift device logs` shows its log"),
        }
    }
}

/// The progress of an upload, on a terminal.
#[derive(Default)]
struct UploadBar(Option<ProgressBar>);

impl UploadBar {
    fn show(&mut self, sent: usize, total: usize) {
        if sent == total || total < BAR_FROM_BYTES {
            self.0 = None;
            return;
        }
        let template = "Uploading {bar:24} {bytes}/{total_bytes}, {eta} left";
        let bar = self.0.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(template);
            ProgressBar::new(0).with_style(style.unwrap_or(ProgressStyle::default_bar()))
        });
        bar.set_length(total as u64);
        bar.set_position(sent as u64);
    }
}
