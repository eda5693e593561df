//! Splits a selection between rigs or CI jobs.

use super::{Selection, Test};
use crate::graph::{Kind, Via};
use crate::profile::Full;
use crate::storage::Arena;

/// One of several equal parts of a selection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// The whole selection.
    pub const WHOLE: Shard = Shard { index: 1, count: 1 };

    /// Part `index` of `count`, counting from 1.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        (1..=count).contains(&index).then_some(Shard { index, count })
    }

    /// This part's number, from 1.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u32 {
        self.count
    }
}

impl<'a> Selection<'a> {
    /// Calls `each` for the tests of one shard of `tests`, which must be in order of name.
    ///
    /// Every test is in exactly one shard, together with the tests that it needs.
    pub fn shard(
        &self,
        tests: impl Iterator<Item = Test<'a>> + Clone,
        shard: Shard,
        mut arena: Arena<'_>,
        mut each: impl FnMut(Test<'a>),
    ) -> Result<(), Full> {
        let ids = self.snapshot.ids(Kind::Test);
        let slot = |test: &Test<'_>| test.id.0 - ids.start;
        let groups = arena.filled(ids.len(), 0u32)?;
        (0..).zip(groups.iter_mut()).for_each(|(test, group)| *group = test);
        for test in tests.clone() {
            for (via, to) in self.snapshot.node(test.id).edges() {
                if via == Via::Needs && ids.contains(&to.0) {
                    let (a, b) = (leader(groups, slot(&test)), leader(groups, to.0 - ids.start));
                    groups[a.max(b)] = a.min(b) as u32;
                }
            }
        }
        let sizes = arena.filled(ids.len(), 0u32)?;
        tests.clone().for_each(|test| sizes[leader(groups, slot(&test))] += 1);

        // Each group goes to the shard that has the fewest tests so far.
        let loads = arena.filled(ids.len().min(shard.count as usize), 0u32)?;
        let homes = sizes;
        for group in homes.iter_mut().filter(|size| **size > 0) {
            let home = (0..loads.len()).min_by_key(|&home| loads[home]).unwrap_or(0);
            loads[home] += core::mem::replace(group, home as u32 + 1);
        }
        for test in tests {
            if homes[leader(groups, slot(&test))] == shard.index {
                each(test);
            }
        }
        Ok(())
    }
}

/// The first test of the group that `test` is in. Shortens the way there as it goes.
fn leader(groups: &mut [u32], test: u32) -> usize {
    let mut at = test as usize;
    while groups[at] as usize != at {
        groups[at] = groups[groups[at] as usize];
        at = groups[at] as usize;
    }
    at
}
