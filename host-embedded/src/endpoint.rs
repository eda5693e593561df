//! Turns an unreliable stream of bytes into requests that each arrive once and in order.

use core::time::Duration;

use testsift_core::link::{Command, Fault, Frame, Header, Receiver, Reply};

use crate::{Board, Entry, Port};

/// Holds at most one request, from its arrival until it is answered.
pub(crate) struct Endpoint<P, B> {
    port: P,
    pub(crate) board: B,
    receiver: Receiver,
    /// The latest request of the open session.
    latest: Option<Header>,
    /// Whether that request is still in `receiver`, unanswered.
    pending: bool,
    /// Its answer, for when the host asks again.
    answer: Frame,
    heard: Duration,
}

impl<P: Port, B: Board> Endpoint<P, B> {
    pub(crate) fn new(port: P, board: B) -> Self {
        let (receiver, answer, heard) = (Receiver::of_commands(), Frame::default(), board.now());
        Endpoint { port, board, receiver, latest: None, pending: false, answer, heard }
    }

    /// Reads what has arrived, and says whether a request is waiting for its answer.
    pub(crate) fn poll(&mut self) -> Result<bool, P::Error> {
        loop {
            self.board.feed_watchdog();
            let mut byte = [0];
            if self.pending || !self.port.read_ready()? || self.port.read(&mut byte)? == 0 {
                return Ok(self.pending);
            }
            if let Some(header) = self.receiver.push(byte[0]) {
                self.admit(header)?;
            }
        }
    }

    /// The waiting request, if it can be read.
    pub(crate) fn command(&self) -> Option<Command<'_>> {
        self.receiver.message()
    }

    /// Answers the waiting request.
    pub(crate) fn reply(&mut self, reply: &Reply<'_>) -> Result<(), P::Error> {
        let Some(header) = self.latest else { return Ok(()) };
        self.pending = false;
        self.answer.set_reply(header, reply);
        send(&mut self.port, &self.answer)?;
        self.heard = self.board.now();
        Ok(())
    }

    /// Answers the waiting request with `fault`.
    pub(crate) fn fail(&mut self, fault: Fault) -> Result<(), P::Error> {
        self.board.log(Entry::Failed(&fault));
        self.reply(&Reply::Failed(fault))
    }

    /// How long the session's host has been silent.
    pub(crate) fn silence(&self) -> Duration {
        self.board.now().saturating_sub(self.heard)
    }

    /// Forgets the session, so that a host that comes back is told to start again.
    pub(crate) fn close(&mut self) {
        self.latest = None;
    }

    fn admit(&mut self, header: Header) -> Result<(), P::Error> {
        let latest = self.latest.filter(|latest| latest.session == header.session);
        match latest.map(|latest| header.sequence.wrapping_sub(latest.sequence).cast_signed()) {
            // An echo of a request that the host has long had its answer to.
            Some(..0) => return Ok(()),
            Some(0) => send(&mut self.port, &self.answer)?,
            Some(1) => self.pending = true,
            None if matches!(self.command(), Some(Command::Hello { .. })) => self.pending = true,
            _ => return self.turn_away(header),
        }
        self.latest = Some(header);
        self.heard = self.board.now();
        Ok(())
    }

    /// Answers a stranger without disturbing the open session.
    #[inline(never)]
    fn turn_away(&mut self, header: Header) -> Result<(), P::Error> {
        let mut frame = Frame::default();
        frame.set_reply(header, &Reply::Failed(Fault::NoSession));
        send(&mut self.port, &frame)
    }
}

fn send<P: Port>(port: &mut P, frame: &Frame) -> Result<(), P::Error> {
    port.write_all(frame.bytes())?;
    port.flush()
}
