//! Numbers the addresses that may be handed out, so that one can be picked by index.

use std::net::IpAddr;

use super::family::{Family, number};
use super::set::AddressSet;

/// The addresses of a /24 that end in neither .0 nor .255.
const PER_BLOCK: u128 = 254;

/// One family of a set, in ascending order.
///
/// Addresses that end in .0 or .255 are left out by arithmetic: cutting them from a /8 would make 65,536 ranges.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Assignable {
    set: AddressSet,
    family: Family,
    skip_zero_and_255: bool,
    /// For each span, the index of its first address and that address's rank.
    starts: Vec<(u128, u128)>,
    size: u128,
}

impl Assignable {
    pub fn new(set: &AddressSet, family: Family, skip_zero_and_255: bool) -> Self {
        let skip_zero_and_255 = skip_zero_and_255 && family == Family::IPv4;
        let mut this = Self { set: AddressSet::default(), family, skip_zero_and_255, starts: Vec::new(), size: 0 };
        let set = set.of_family(family);
        for span in set.spans() {
            let before = this.ranks_up_to(span.first - 1);
            this.starts.push((this.size, before + 1));
            this.size += this.ranks_up_to(span.last) - before;
        }
        Self { set, ..this }
    }

    pub fn family(&self) -> Family {
        self.family
    }

    pub fn size(&self) -> u128 {
        self.size
    }

    /// The ranges that the addresses lie in, skipped ones included.
    pub fn set(&self) -> &AddressSet {
        &self.set
    }

    pub fn without(&self, other: &AddressSet) -> Self {
        Self::new(&self.set.without(other), self.family, self.skip_zero_and_255)
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.set.contains(address) && !(self.skip_zero_and_255 && matches!(number(address) as u8, 0 | 255))
    }

    pub fn nth(&self, index: u128) -> Option<IpAddr> {
        let span = self.starts.partition_point(|(start, _)| *start <= index).checked_sub(1)?;
        let (start, rank) = self.starts[span];
        (index < self.size).then(|| self.at_rank(rank + (index - start)))
    }

    /// The inverse of [`Self::nth`].
    pub fn position(&self, address: IpAddr) -> Option<u128> {
        let rank = self.contains(address).then(|| self.ranks_up_to(number(address)))?;
        let span = self.starts.partition_point(|(_, first)| *first <= rank).checked_sub(1)?;
        let (start, first) = self.starts[span];
        Some(start + (rank - first))
    }

    /// How many unskipped addresses the whole family has from 1 to `number`. An address's rank is this count.
    fn ranks_up_to(&self, number: u128) -> u128 {
        if self.skip_zero_and_255 { number / 256 * PER_BLOCK + (number % 256).min(PER_BLOCK) } else { number }
    }

    fn at_rank(&self, rank: u128) -> IpAddr {
        let skipped = if self.skip_zero_and_255 { (rank - 1) / PER_BLOCK * 2 } else { 0 };
        self.family.address(rank + skipped)
    }
}
