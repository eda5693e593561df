//! Properties of generated programs. `SPX_SEEDS=N` tries more of them.

use std::collections::BTreeSet;

use testsift_core::profile::Profile;
use testsift_core::spx::syntax::Syntax;
use testsift_core::spx::{Outcome, Outcomes};

use crate::model::evaluate::{self, End};
use crate::model::generate;
use crate::support::{Project, finished, formatted, parsed};

const MAX_STEPS: u32 = 20_000;

pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SPX_SEEDS").map_or(100, |count| count.parse().unwrap())
}

/// Each declaration's nodes with all that they hold but their places, types first.
fn trees(syntax: Syntax<'_>) -> Vec<String> {
    let mut items: Vec<_> = format!("{syntax:?}").lines().map(String::from).collect();
    assert!(items.iter().any(|item| item.starts_with("Function/")));
    items.sort_by_key(|item| item.starts_with("Function/"));
    items
}

fn comments(text: &str) -> Vec<&str> {
    let mut found: Vec<_> =
        text.lines().filter_map(|line| Some(line.rsplit_once("// ")?.1)).collect();
    found.sort_unstable();
    found
}

#[test]
fn printing_then_parsing_gives_the_same_tree_and_comments() {
    for seed in seeds() {
        let written = generate::module(seed).to_string();
        let canonical = formatted(&written).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(parsed(&canonical, trees), parsed(&written, trees), "seed {seed}");
        assert_eq!(formatted(&canonical).as_ref(), Ok(&canonical), "seed {seed}");
        assert_eq!(comments(&canonical), comments(&written), "seed {seed}");
    }
}

fn end_of(outcome: Outcome) -> End {
    match outcome {
        Outcome::Returned(value) => End::Returned(value),
        Outcome::Failed(status) => End::Failed(status.domain_id().into(), status.code()),
        Outcome::FuelExhausted => End::FuelExhausted,
        Outcome::CallDepthExceeded => End::CallDepthExceeded,
    }
}

/// Compares every test with ample fuel, with exactly enough, with one step less, and with a random
/// amount. Returns how the tests end with ample fuel.
fn compare_with_naive(seed: u64) -> Vec<End> {
    let module = generate::module(seed);
    let source = formatted(&module.to_string()).unwrap();
    // A host runs narrow frames in a loop of their own.
    let profile = if seed.is_multiple_of(2) { Profile::Host } else { Profile::Appliance };
    let ends = Project::of(&[&source]).checked(profile, |program, arena, report| {
        let mut ends = Vec::new();
        for test in program.tests() {
            let name = program.name(test);
            let (end, steps) = evaluate::run(&module, name, MAX_STEPS.into());
            let steps = steps as u32;
            for fuel in [MAX_STEPS, steps, steps - 1, fastrand::Rng::with_seed(seed).u32(1..=steps)]
            {
                let run = Outcomes::run(
                    program,
                    [test].into_iter(),
                    fuel,
                    &mut || false,
                    &mut arena.scratch(),
                    report,
                )?;
                let trial = finished(run).trials().next().unwrap();
                let found = (end_of(trial.outcome()), trial.steps_used());
                assert_eq!(
                    found,
                    evaluate::run(&module, name, fuel.into()),
                    "seed {seed}, {name}, fuel {fuel}\n{source}"
                );
            }
            ends.push(end);
        }
        Ok(ends)
    });
    ends.unwrap_or_else(|errors| panic!("seed {seed}: {errors}\n{source}"))
}

#[test]
fn results_and_steps_equal_those_of_a_naive_evaluator() {
    // The naive evaluator recurses through 256 frames.
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    let ends: Vec<_> =
        thread.spawn(|| seeds().flat_map(compare_with_naive).collect()).unwrap().join().unwrap();
    let returned = ends.iter().filter(|end| matches!(end, End::Returned(_))).count();
    let others: BTreeSet<_> = ends
        .iter()
        .filter(|end| !matches!(end, End::Returned(_)))
        .map(|end| format!("{end:?}"))
        .collect();
    assert!(
        returned > ends.len() / 2 && others.len() >= 10,
        "{returned} of {} return; {others:?}",
        ends.len()
    );
}
