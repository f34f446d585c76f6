//! Finds entries by a range of keys.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The position of a Service in its inventory.
pub(super) type Id = usize;

/// About as many walks as one sort costs.
const WALKS: usize = 16;

/// Most decisions ask only a few times, so it is walked at first and sorted only when that begins to pay.
#[derive(Debug)]
pub(super) struct Index<K> {
    pairs: Vec<(K, Id)>,
    sorted: OnceLock<BTreeSet<(K, Id)>>,
    asked: AtomicUsize,
}

impl<K: Copy + Ord> Index<K> {
    pub fn add(&mut self, id: Id, keys: impl IntoIterator<Item = K>) {
        for key in keys {
            self.pairs.push((key, id));
            if let Some(sorted) = self.sorted.get_mut() {
                sorted.insert((key, id));
            }
        }
    }

    /// In any order, and possibly with repeats.
    pub fn within(&self, range: RangeInclusive<K>) -> impl Iterator<Item = (K, Id)> {
        let first = *range.start();
        let last = *range.end();
        let sorted = (self.asked.fetch_add(1, Ordering::Relaxed) >= WALKS).then(|| {
            self.sorted.get_or_init(|| self.pairs.iter().copied().collect()).range((first, 0)..=(last, Id::MAX))
        });
        let unsorted = if sorted.is_some() { &[] } else { self.pairs.as_slice() };
        // Equality is much cheaper than order, and most questions are about one key.
        let single = first == last;
        let walked = unsorted.iter().filter(move |(key, _)| if single { *key == first } else { range.contains(key) });
        walked.chain(sorted.into_iter().flatten()).copied()
    }
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { pairs: Vec::new(), sorted: OnceLock::new(), asked: AtomicUsize::new(0) }
    }
}

impl<K: Clone> Clone for Index<K> {
    fn clone(&self) -> Self {
        Self { pairs: self.pairs.clone(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_alike_before_and_after_it_is_sorted() {
        let mut index = Index::default();
        for id in 0..WALKS * 2 {
            index.add(id, [9, 3, 1, 4]);
            let found = |range| index.within(range).collect::<BTreeSet<_>>();
            assert_eq!(found(3..=3), (0..=id).map(|id| (3, id)).collect());
            assert_eq!(found(2..=4), (0..=id).flat_map(|id| [(3, id), (4, id)]).collect());
        }
        assert!(index.sorted.get().is_some());
    }
}
