//! Carries a running job's output to the host, one chunk for each request.

use core::time::Duration;

use testsift_core::link::{CHUNK_BYTES, Checksum, Command, Console, Fault, Reply};

use crate::endpoint::Endpoint;
use crate::{Board, Entry, Port};

/// A job whose host has been silent for this long is given up.
const HOST_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs `job`, whose starting request is still unanswered, and tells the host how it ended.
pub(crate) fn run<P: Port, B: Board>(
    endpoint: &mut Endpoint<P, B>,
    job: impl FnOnce(&mut dyn Console) -> Result<u8, Fault>,
) -> Result<(), P::Error> {
    let (chunk, checksum) = Default::default();
    let mut stream = Stream { endpoint, part: 0, chunk, checksum, asked: true, stop: None };
    let result = job(&mut stream);
    stream.finish(result)
}

struct Stream<'e, P: Port, B> {
    endpoint: &'e mut Endpoint<P, B>,
    part: u8,
    chunk: heapless::Vec<u8, CHUNK_BYTES>,
    checksum: Checksum,
    /// Whether the waiting request is one that output answers.
    asked: bool,
    /// Once this is set, output is discarded.
    stop: Option<Stop<P::Error>>,
}

enum Stop<E> {
    /// The waiting request cancels the job.
    Cancelled,
    /// The host is gone, or has a new request that the main loop must answer.
    Abandoned,
    Broken(E),
}

impl<P: Port, B: Board> Console for Stream<'_, P, B> {
    fn put(&mut self, part: u8, mut bytes: &[u8]) {
        while !bytes.is_empty() && self.stop.is_none() {
            if part != self.part || self.chunk.is_full() {
                self.drain();
                self.part = part;
            }
            let (now, later) = bytes.split_at(bytes.len().min(CHUNK_BYTES - self.chunk.len()));
            let _ = self.chunk.extend_from_slice(now);
            bytes = later;
        }
    }

    fn cancelled(&mut self) -> bool {
        if self.listen() {
            self.send();
        }
        self.stop.is_some()
    }
}

impl<P: Port, B: Board> Stream<'_, P, B> {
    fn finish(&mut self, result: Result<u8, Fault>) -> Result<(), P::Error> {
        self.drain();
        self.wait();
        let result = match self.stop.take() {
            None => result,
            Some(Stop::Cancelled) => Err(Fault::Cancelled),
            Some(Stop::Broken(error)) => return Err(error),
            Some(Stop::Abandoned) => {
                self.endpoint.board.log(Entry::Abandoned);
                return Ok(());
            }
        };
        match result {
            Ok(status) => {
                self.endpoint.board.log(Entry::Finished(status));
                self.endpoint.reply(&Reply::Done { status, digest: self.checksum.finish() })
            }
            Err(fault) => self.endpoint.fail(fault),
        }
    }

    /// Sends what has gathered, as soon as the host asks for it.
    fn drain(&mut self) {
        if !self.chunk.is_empty() && self.wait() {
            self.send();
        }
    }

    /// Waits until the host asks for output, and says whether it did.
    fn wait(&mut self) -> bool {
        while !self.listen() && self.stop.is_none() {
            self.endpoint.board.sleep();
        }
        self.stop.is_none()
    }

    /// Says whether the host is asking for output now.
    #[inline(never)]
    fn listen(&mut self) -> bool {
        if self.asked || self.stop.is_some() {
            return self.asked;
        }
        match self.endpoint.poll() {
            Ok(true) => match self.endpoint.command() {
                Some(Command::Poll) => self.asked = true,
                Some(Command::Cancel) => self.stop = Some(Stop::Cancelled),
                _ => self.stop = Some(Stop::Abandoned),
            },
            Ok(false) if self.endpoint.silence() > HOST_TIMEOUT => {
                self.endpoint.close();
                self.stop = Some(Stop::Abandoned);
            }
            Ok(false) => {}
            Err(error) => self.stop = Some(Stop::Broken(error)),
        }
        self.asked
    }

    #[inline(never)]
    fn send(&mut self) {
        self.asked = false;
        self.checksum.add(&self.chunk);
        let sent = self.endpoint.reply(&Reply::Output { part: self.part, bytes: &self.chunk });
        self.stop = sent.err().map(Stop::Broken);
        self.chunk.clear();
    }
}
