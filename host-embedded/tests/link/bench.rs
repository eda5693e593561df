//! Runs the real device loop on a simulated board. The loop blocks, so the host's side of a test
//! is a [`Host`] that gets a turn whenever the board finds its port empty.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use testsift_core::link::{self, Client, Error, Event, Patience, Reset, Task, Vitals};
use testsift_core::profile::Profile;
use testsift_embedded::{Board, Entry, serve};

pub(crate) const PATIENCE: Patience =
    Patience { retry: Duration::from_millis(100), silence: Duration::from_secs(10) };

/// How much simulated time each of the host's turns takes.
const TURN: Duration = Duration::from_millis(10);

/// Both directions of the line, the time, and the board's log.
#[derive(Default)]
pub(crate) struct Line {
    pub(crate) now: Duration,
    pub(crate) to_board: VecDeque<u8>,
    /// One entry for each write of the board, which is one frame.
    pub(crate) from_board: Vec<Vec<u8>>,
    pub(crate) log: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Interruption {
    /// The board loses power, and all that its memory held.
    Reset,
    /// The test is over.
    End,
}

pub(crate) trait Host: FnMut(&mut Line) -> Result<(), Interruption> {}
impl<F: FnMut(&mut Line) -> Result<(), Interruption>> Host for F {}

/// Lets `host` talk to a board until it ends the test.
pub(crate) fn run(linked: Option<&[u8]>, mut host: impl Host) -> Line {
    let line = RefCell::new(Line::default());
    loop {
        let mut memory = vec![0xa5; Profile::Mcu.memory_bytes()];
        let port = Port { line: &line, host: &mut host };
        let Err(interruption) = serve(port, Simulated(&line), &mut memory, linked);
        if interruption == Interruption::End {
            return line.into_inner();
        }
        line.borrow_mut().to_board.clear();
    }
}

/// A job's status and its output, part by part.
pub(crate) type Answer = (u8, Vec<Vec<u8>>);

/// A client, and what it has received.
pub(crate) struct Exchange<'a> {
    pub(crate) client: Client<'a>,
    parts: Vec<Vec<u8>>,
    pub(crate) greetings: usize,
    pub(crate) bytes_sent: usize,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(task: Task<'a>, session: u32, now: Duration) -> Self {
        let client = Client::new(task, session, PATIENCE, now);
        Exchange { client, parts: Vec::new(), greetings: 0, bytes_sent: 0 }
    }

    /// One turn. `carry` stands for the line, and is given each frame in either direction.
    pub(crate) fn turn(
        &mut self,
        line: &mut Line,
        mut carry: impl FnMut(&[u8], Direction) -> Vec<u8>,
    ) -> Option<Result<Answer, Error>> {
        for frame in std::mem::take(&mut line.from_board) {
            let bytes = carry(&frame, Direction::ToHost);
            let ended = self.client.receive(&bytes, line.now, &mut |event| match event {
                Event::Greeted(_) => {
                    self.parts.clear();
                    self.greetings += 1;
                }
                Event::Output { part, bytes } => append(&mut self.parts, part, bytes),
                _ => {}
            });
            if let Some(result) = ended.transpose() {
                return Some(result.map(|status| (status, std::mem::take(&mut self.parts))));
            }
        }
        match self.client.transmit(line.now) {
            Ok(Some(frame)) => {
                self.bytes_sent += frame.len();
                line.to_board.extend(carry(frame, Direction::ToBoard));
            }
            Ok(None) => {}
            Err(error) => return Some(Err(error)),
        }
        None
    }

    /// One turn on a perfect line.
    pub(crate) fn clean_turn(&mut self, line: &mut Line) -> Option<Result<Answer, Error>> {
        self.turn(line, |frame, _| frame.to_vec())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    ToBoard,
    ToHost,
}

pub(crate) fn append(parts: &mut Vec<Vec<u8>>, part: u8, bytes: &[u8]) {
    if !bytes.is_empty() {
        parts.resize(parts.len().max(usize::from(part) + 1), Vec::new());
        parts[usize::from(part)].extend_from_slice(bytes);
    }
}

struct Port<'a, H> {
    line: &'a RefCell<Line>,
    host: &'a mut H,
}

impl std::fmt::Display for Interruption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for Interruption {}

impl embedded_io::Error for Interruption {
    fn kind(&self) -> embedded_io::ErrorKind {
        embedded_io::ErrorKind::Interrupted
    }
}

impl<H> embedded_io::ErrorType for Port<'_, H> {
    type Error = Interruption;
}

impl<H: Host> embedded_io::ReadReady for Port<'_, H> {
    fn read_ready(&mut self) -> Result<bool, Interruption> {
        let mut line = self.line.borrow_mut();
        if line.to_board.is_empty() {
            line.now += TURN;
            (self.host)(&mut line)?;
        }
        Ok(!line.to_board.is_empty())
    }
}

impl<H> embedded_io::Read for Port<'_, H> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Interruption> {
        buffer[0] = self.line.borrow_mut().to_board.pop_front().expect("the read would block");
        Ok(1)
    }
}

impl<H> embedded_io::Write for Port<'_, H> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Interruption> {
        assert!(bytes.len() < link::CHUNK_BYTES + 64, "a frame outgrew a board's receive queue");
        self.line.borrow_mut().from_board.push(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Interruption> {
        Ok(())
    }
}

struct Simulated<'a>(&'a RefCell<Line>);

impl Board for Simulated<'_> {
    fn name(&self) -> &'static str {
        "example"
    }

    fn profile(&self) -> Profile {
        Profile::Mcu
    }

    fn now(&self) -> Duration {
        self.0.borrow().now
    }

    fn sleep(&mut self) {}

    fn feed_watchdog(&mut self) {}

    fn vitals(&self) -> Vitals {
        Vitals {
            flash_bytes: 300_000,
            ram_bytes: 131_072,
            stack_bytes: 24_576,
            stack_peak_bytes: 4_096,
            last_reset: Reset::External,
        }
    }

    fn log(&mut self, entry: Entry<'_>) {
        self.0.borrow_mut().log.push(format!("{entry:?}"));
    }
}
