//! Stable sorting through one copy of the standard algorithm, which adds 5 KiB to the binary for each use.

use std::cmp::Ordering;

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (a, b) in swaps(items.len(), &|a, b| compare(&items[a], &items[b])) {
        items.swap(a, b);
    }
}

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

/// For a `BTreeMap`, a `BTreeSet` or a JSON map, whose own `collect` sorts first.
pub fn collect<T, C: Default + Extend<T>>(items: impl IntoIterator<Item = T>) -> C {
    let mut collection = C::default();
    collection.extend(items);
    collection
}

/// The swaps that sort `length` items. `compare` takes their positions from before the first swap.
#[inline(never)]
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let (mut sources, mut swaps) = (Vec::from_iter(0..length), Vec::new());
    sources.sort_by(|a, b| compare(*a, *b));
    for start in 0..length {
        let mut at = start;
        while sources[at] != start {
            let source = std::mem::replace(&mut sources[at], at);
            swaps.push((at, source));
            at = source;
        }
        sources[at] = at;
    }
    swaps
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_that_of_the_standard_stable_sort() {
        for length in 0..=6 {
            for number in 0..4_u32.pow(length) {
                let mut items = Vec::from_iter((0..length).map(|at| (number / 4_u32.pow(at) % 4, at)));
                let mut expected = items.clone();
                expected.sort_by_key(|(key, _)| *key);
                super::by_key(&mut items, |(key, _)| *key);
                assert_eq!(items, expected);
            }
        }
    }
}
