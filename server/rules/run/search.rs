//! Finds a key among many sorted ones, touching little memory.

use crate::rules::key::Entry;

/// How far from an estimated place a key is looked for first.
const MARGIN: usize = 16;

/// How many entries are `below` a key that has this prefix.
///
/// A binary search waits for memory at each of a dozen steps. Most keys are spread evenly enough for
/// their prefixes to point near the place, and other keys cost only a few steps more.
#[inline]
pub fn search(entries: &[Entry], prefix: u64, below: impl Fn(&Entry) -> bool) -> usize {
    let (mut low, mut high) = (0, entries.len());
    if let [first, .., last] = entries
        && first.prefix < last.prefix
    {
        let density = high as f64 / (last.prefix - first.prefix) as f64;
        let step = |at: usize| {
            let distance = i128::from(prefix) - i128::from(entries[at].prefix);
            ((at as f64 + distance as f64 * density) as usize).min(entries.len() - 1)
        };
        let estimate = step(step(0));
        for probe in [estimate.saturating_sub(MARGIN), estimate + MARGIN] {
            match entries[..high].get(probe).map(&below) {
                Some(true) => low = probe + 1,
                Some(false) => high = probe,
                None => {}
            }
        }
    }
    low + entries[low..high].partition_point(below)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_binary_search_on_even_skewed_and_equal_prefixes() {
        let mut random = StdRng::seed_from_u64(1);
        for round in 0..600 {
            let count = random.random_range(0..400);
            let mut draw = || match round % 3 {
                0 => random.random(),
                1 => random.random::<u64>() >> random.random_range(0..64),
                _ => random.random_range(0..4),
            };
            let mut prefixes: Vec<u64> = (0..count).map(|_| draw()).collect();
            prefixes.sort_unstable();
            let entries: Vec<_> =
                prefixes.iter().map(|&prefix| Entry { prefix, block: 0, row: 0 }).collect();
            for wanted in prefixes.iter().copied().chain([0, draw(), u64::MAX]) {
                let below = |entry: &Entry| entry.prefix < wanted;
                assert_eq!(search(&entries, wanted, below), entries.partition_point(below));
            }
        }
    }
}
