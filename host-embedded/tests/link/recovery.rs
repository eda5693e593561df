//! One fault at a time, on an otherwise perfect line.

use std::collections::VecDeque;
use std::time::Duration;

use testsift_core::link::{Error, Fault, Reset, Task, View};
use testsift_core::profile::Profile;
use testsift_core::selection::{Format, Style};

use crate::bench::{self, Answer, Exchange, Interruption, Line};
use crate::jobs::{self, Work};

const NAMES: &[View] = &[View::Selection(Format::Names, Style::Plain)];

struct Ended {
    result: Result<Answer, Error>,
    bytes_sent: usize,
    greetings: usize,
}

/// Sends `tasks` one after another. Before each turn, `meddle` says whether the host gets it.
fn send(
    linked: Option<&[u8]>,
    tasks: &[Task<'_>],
    mut meddle: impl FnMut(&mut Line, &mut Exchange<'_>) -> Result<bool, Interruption>,
) -> (Vec<Ended>, Vec<String>) {
    let (mut ended, mut current) = (Vec::new(), None);
    let line = bench::run(linked, |line: &mut Line| {
        let task = *tasks.get(ended.len()).ok_or(Interruption::End)?;
        let session = 100 * ended.len() as u32;
        let exchange = current.get_or_insert_with(|| Exchange::new(task, session, line.now));
        if meddle(line, exchange)?
            && let Some(result) = exchange.clean_turn(line)
        {
            let Exchange { bytes_sent, greetings, .. } = current.take().unwrap();
            ended.push(Ended { result, bytes_sent, greetings });
        }
        Ok(())
    });
    (ended, line.log)
}

fn send_in_peace(linked: Option<&[u8]>, tasks: &[Task<'_>]) -> Vec<Ended> {
    send(linked, tasks, |_, _| Ok(true)).0
}

fn is_running(line: &Line) -> bool {
    line.log.last().is_some_and(|entry| entry.starts_with("Started"))
}

#[test]
fn a_snapshot_is_uploaded_once() {
    let snapshot = jobs::snapshot(40);
    let work = Work::select(&snapshot, "src/t7.c\0", NAMES);
    let ended = send_in_peace(None, &[work.task(), Task::Limits, work.task()]);
    assert_eq!(ended[0].result, Ok((0, vec![b"t7\n".to_vec()])));
    assert_eq!(ended[2].result, ended[0].result);
    assert!(ended[0].bytes_sent > snapshot.len());
    assert!(ended[2].bytes_sent < 200, "{}", ended[2].bytes_sent);
}

#[test]
fn a_linked_snapshot_is_never_uploaded_and_never_mistaken_for_another() {
    let (linked, other) = (jobs::snapshot(40), jobs::snapshot(3));
    let works = [&linked, &other, &linked].map(|bytes| Work::select(bytes, "src/t7.c\0", NAMES));
    let ended = send_in_peace(Some(&linked), &works.each_ref().map(Work::task));
    assert_eq!(ended[0].result, Ok((0, vec![b"t7\n".to_vec()])));
    assert_eq!(ended[1].result, Ok((10, vec![b"t0\nt1\nt2\n".to_vec()])));
    assert_eq!(ended[2].result, ended[0].result);
    assert!(ended[0].bytes_sent < 200 && ended[2].bytes_sent < 200);
}

#[test]
fn an_upload_that_does_not_fit_is_refused_before_it_is_sent() {
    let snapshot = jobs::snapshot(3);
    let small = Work::select(&snapshot, "src/t1.c\0", NAMES);
    let large = Work::select(&snapshot, &"x".repeat(Profile::Mcu.memory_bytes()), NAMES);
    let ended = send_in_peace(None, &[small.task(), large.task(), small.task()]);
    let expected = format!(
        "the board's mcu profile has room for {} bytes of working memory; \
         the appliance profile would hold it",
        Profile::Mcu.memory_bytes()
    );
    assert_eq!(ended[1].result.as_ref().unwrap_err().to_string(), expected);
    assert!(ended[1].bytes_sent < 200);
    assert_eq!((&ended[2].result, ended[2].bytes_sent < 200), (&ended[0].result, true));
}

#[test]
fn a_table_that_fills_is_named() {
    let snapshot = jobs::snapshot(3);
    let work = Work::select(&snapshot, &"a\0".repeat(2000), NAMES);
    let error = send_in_peace(None, &[work.task()]).remove(0).result.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the board's mcu profile has room for 1024 changed paths; the appliance profile would hold it"
    );
}

#[test]
fn nonsense_is_refused() {
    let snapshot = jobs::snapshot(3);
    let job = &Work::select(&snapshot, "", NAMES).job;
    let ended = send_in_peace(
        Some(b"not a snapshot"),
        &[
            Task::Job { job, snapshot: Some(b"not a snapshot") },
            Task::Job { job: b"\xff\xff", snapshot: None },
            Task::Job { job: b"", snapshot: None },
            Task::Job { job, snapshot: None },
        ],
    );
    let expected =
        [Fault::BadSnapshot, Fault::Unreadable, Fault::Unreadable, Fault::UnknownSnapshot];
    let results: Vec<_> = ended.into_iter().map(|ended| ended.result).collect();
    assert_eq!(results, expected.map(|fault| Err(Error::Fault(fault))));
}

#[test]
fn a_slow_line_is_not_choked_with_repeats() {
    let snapshot = jobs::snapshot(400);
    let work = Work::select(&snapshot, "src/t7.c\0", NAMES);
    let mut exchange = Exchange::new(work.task(), 1, Duration::ZERO);
    let (mut queue, mut result) = (VecDeque::new(), None);
    bench::run(None, |line: &mut Line| {
        result = exchange.clean_turn(line);
        // A chunk takes over four times as long as the client expects at first.
        queue.append(&mut line.to_board);
        line.to_board.extend(queue.drain(..queue.len().min(12)));
        if result.is_some() { Err(Interruption::End) } else { Ok(()) }
    });
    assert_eq!(result, Some(Ok(work.answer().unwrap())));
    assert!(exchange.bytes_sent < snapshot.len() * 3 / 2, "{}", exchange.bytes_sent);
}

#[test]
fn a_reset_at_any_moment_is_survived() {
    let snapshot = jobs::snapshot(20);
    let work = Work::long_answer(&snapshot);
    let mut restarts = 0;
    for moment in 1..30 {
        let mut turns = 0;
        let (ended, _) = send(None, &[work.task()], |_, _| {
            turns += 1;
            if turns == moment { Err(Interruption::Reset) } else { Ok(true) }
        });
        assert_eq!(ended[0].result, Ok(work.answer().unwrap()));
        restarts += ended[0].greetings - 1;
    }
    assert!(restarts > 8);
}

#[test]
fn a_job_that_always_resets_the_board_fails() {
    let snapshot = jobs::snapshot(20);
    let (ended, _) = send(None, &[Work::long_answer(&snapshot).task()], |line, _| {
        if is_running(line) {
            line.log.clear();
            return Err(Interruption::Reset);
        }
        Ok(true)
    });
    assert_eq!(ended[0].result, Err(Error::Restarting(Reset::External)));
}

#[test]
fn a_board_gives_up_on_a_host_that_vanished() {
    let snapshot = jobs::snapshot(20);
    let work = Work::long_answer(&snapshot);
    let (ended, log) = send(None, &[work.task()], |line, _| {
        Ok(!is_running(line) || line.now > Duration::from_secs(60))
    });
    assert!(log.contains(&"Abandoned".to_owned()), "{log:?}");
    // The host was only stalled. It is told to start again, and does.
    assert_eq!((&ended[0].result, ended[0].greetings), (&Ok(work.answer().unwrap()), 2));
}

#[test]
fn a_job_is_cancelled_while_it_writes_or_while_it_computes() {
    let snapshot = jobs::snapshot(20);
    let works = [Work::long_answer(&snapshot), Work::counting("9999")];
    let (ended, _) = send(None, &works.each_ref().map(Work::task), |line, exchange| {
        if is_running(line) {
            exchange.client.cancel();
        }
        Ok(true)
    });
    for Ended { result, .. } in ended {
        assert_eq!(result, Err(Error::Fault(Fault::Cancelled)));
    }
}

#[test]
fn a_semaprax_job_takes_the_snapshots_memory() {
    let snapshot = jobs::snapshot(40);
    let (select, test) = (Work::select(&snapshot, "src/t7.c\0", NAMES), Work::counting("8"));
    let ended = send_in_peace(None, &[select.task(), test.task(), select.task()]);
    assert_eq!(ended[1].result.as_ref().unwrap().0, 0);
    assert_eq!((&ended[2].result, ended[2].bytes_sent), (&ended[0].result, ended[0].bytes_sent));
}
