//! A thousand seeded requests to one board, through a line that does its worst.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use testsift_core::link::Error;

use crate::bench::{self, Direction, Exchange, Interruption, Line};
use crate::jobs::{self, Work};

const REQUESTS: usize = 1000;
/// Far more simulated time than any request needs.
const HANG: Duration = Duration::from_secs(600);

/// Damages frames. It remembers old ones, also those of earlier requests, to send them again.
struct Weather {
    random: Rng,
    /// The share of frames that something happens to.
    severity: f32,
    history: [Vec<Vec<u8>>; 2],
}

impl Weather {
    fn carry(&mut self, frame: &[u8], direction: Direction) -> Vec<u8> {
        let (random, history) = (&mut self.random, &mut self.history[direction as usize]);
        history.push(frame.to_vec());
        let mut bytes = frame.to_vec();
        while random.f32() < self.severity && !bytes.is_empty() {
            let at = random.usize(..bytes.len());
            match random.u8(..9) {
                0 => _ = bytes.remove(at),
                1 => bytes[at] ^= 1 << random.u8(..8),
                2 => bytes.insert(at, bytes[at]),
                3 => bytes.truncate(at),
                4 => _ = bytes.drain(at..random.usize(at..=bytes.len())),
                5 => bytes.clear(),
                6 => bytes.extend(frame),
                7 => {
                    let old =
                        &history[random.usize(history.len().saturating_sub(30)..history.len())];
                    bytes = [old.as_slice(), &bytes].concat();
                }
                _ => {
                    let noise: Vec<_> = (0..random.usize(..700)).map(|_| random.u8(..)).collect();
                    bytes.splice(at..at, noise);
                }
            }
        }
        bytes
    }
}

/// What befalls one request, besides the weather.
#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    None,
    HostVanishes,
    BoardResets,
}

struct Trial<'a> {
    work: &'a Work<'a>,
    exchange: Exchange<'a>,
    started: Duration,
    mishap: Mishap,
    turns_to_mishap: u32,
}

impl<'a> Trial<'a> {
    fn new(work: &'a Work<'a>, weather: &mut Weather, now: Duration) -> Self {
        let random = &mut weather.random;
        weather.severity = [0.0, 0.05, 0.15, 0.3, 0.6, 0.95][random.usize(..6)];
        let mishap = match random.u8(..10) {
            0 => Mishap::HostVanishes,
            1 => Mishap::BoardResets,
            _ => Mishap::None,
        };
        let exchange = Exchange::new(work.task(), random.u32(..), now);
        Trial { work, exchange, started: now, mishap, turns_to_mishap: random.u32(1..10) }
    }

    /// Takes a turn, and names the trial's end if that has come.
    fn turn(
        &mut self,
        line: &mut Line,
        weather: &mut Weather,
    ) -> Result<Option<&'static str>, Interruption> {
        assert!(line.now - self.started < HANG, "a request hangs");
        self.turns_to_mishap = self.turns_to_mishap.wrapping_sub(1);
        match self.mishap {
            Mishap::HostVanishes if self.turns_to_mishap == 0 => return Ok(Some("vanished")),
            Mishap::BoardResets if self.turns_to_mishap == 0 => return Err(Interruption::Reset),
            _ => {}
        }
        let result = self.exchange.turn(line, |frame, direction| weather.carry(frame, direction));
        Ok(result.map(|result| match result {
            Err(Error::Silent | Error::Restarting(_)) if weather.severity > 0.3 => "typed error",
            result => {
                assert_eq!(result, self.work.answer().map_err(Error::Fault));
                if self.exchange.greetings > 1 { "right after a restart" } else { "right" }
            }
        }))
    }
}

#[test]
fn a_bad_line_gives_the_right_answer_or_a_typed_error() {
    let snapshots = [8, 12, 40].map(jobs::snapshot);
    let mut random = Rng::with_seed(0x11ac);
    let works: Vec<_> = (0..REQUESTS)
        .map(|_| match snapshots.get(random.usize(..4)) {
            Some(snapshot) => Work::random_selection(snapshot, &mut random),
            None => Work::random_test(&mut random),
        })
        .collect();
    let mut weather = Weather { random, severity: 0.0, history: Default::default() };
    let (mut waiting, mut current) = (works.iter(), None);
    let mut ends = BTreeMap::<_, usize>::new();
    bench::run(Some(&snapshots[2]), |line: &mut Line| {
        let trial = match &mut current {
            Some(trial) => trial,
            None => {
                let work = waiting.next().ok_or(Interruption::End)?;
                current.insert(Trial::new(work, &mut weather, line.now))
            }
        };
        if let Some(end) = trial.turn(line, &mut weather)? {
            *ends.entry(end).or_default() += 1;
            current = None;
        }
        Ok(())
    });
    println!("{ends:?}");
    assert_eq!(ends.values().sum::<usize>(), REQUESTS);
    // Every kind of end must occur, or the line was too kind to prove anything.
    assert_eq!(ends.len(), 4, "{ends:?}");
    assert!(ends["right"] > REQUESTS / 2, "{ends:?}");
}

/// A CRC lets a client's own mistakes through, so jobs are checked on their own.
#[test]
fn a_job_with_a_changed_byte_gets_an_answer_or_a_typed_error() {
    let snapshot = jobs::snapshot(8);
    let mut random = Rng::with_seed(0xbad);
    let mut statuses = BTreeSet::new();
    for round in 0..1500 {
        let mut work = match round % 2 {
            0 => Work::random_selection(&snapshot, &mut random),
            _ => Work::counting("6"),
        };
        let at = random.usize(..work.job.len());
        work.job[at] = random.u8(..);
        statuses.insert(work.answer().ok().map(|(status, _)| status));
    }
    assert!([None, Some(0), Some(10), Some(65)].iter().all(|status| statuses.contains(status)));
}
