//! A set of addresses whose cost depends on its number of ranges, never on its size.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::family::{Family, number};

/// The addresses from `first` to `last` inclusive, in one family. `first <= last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub family: Family,
    pub first: u128,
    pub last: u128,
}

impl Span {
    /// `None` if the ends are of two families or in the wrong order.
    pub fn between(first: IpAddr, last: IpAddr) -> Option<Self> {
        let family = Family::of(first);
        (family == Family::of(last) && first <= last).then(|| Self { family, first: number(first), last: number(last) })
    }

    pub fn addresses(self) -> RangeInclusive<IpAddr> {
        self.family.address(self.first)..=self.family.address(self.last)
    }
}

impl From<IpAddr> for Span {
    fn from(address: IpAddr) -> Self {
        Self { family: Family::of(address), first: number(address), last: number(address) }
    }
}

impl From<IpNet> for Span {
    fn from(net: IpNet) -> Self {
        Self { family: Family::of(net.addr()), first: number(net.network()), last: number(net.broadcast()) }
    }
}

/// An immutable set of concrete addresses.
///
/// Its spans are sorted and neither overlap nor touch. It never holds a DHCP placeholder, so a family's size always
/// fits a `u128`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AddressSet(Vec<Span>);

impl<S: Into<Span>> FromIterator<S> for AddressSet {
    fn from_iter<I: IntoIterator<Item = S>>(spans: I) -> Self {
        let concrete = spans.into_iter().map(Into::into).filter(|span| span.last > 0);
        let mut spans: Vec<Span> = concrete.map(|span| Span { first: span.first.max(1), ..span }).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.family == kept.family && next.first - 1 <= kept.last;
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        Self(spans)
    }
}

impl AddressSet {
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.0.iter().copied()
    }

    pub fn of_family(&self, family: Family) -> Self {
        Self(self.spans().filter(|span| span.family == family).collect())
    }

    pub fn has_family(&self, family: Family) -> bool {
        [self.0.first(), self.0.last()].into_iter().flatten().any(|span| span.family == family)
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.overlaps(address.into())
    }

    pub fn overlaps(&self, span: Span) -> bool {
        self.overlapping(span).next().is_some()
    }

    /// The number of addresses, for a set of one family.
    pub fn size(&self) -> u128 {
        self.spans().fold(0, |size: u128, span| size.saturating_add(span.last - span.first + 1))
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Vec::new();
        for span in self.spans() {
            let mut next = Some(span.first);
            for hole in other.overlapping(span) {
                if let Some(first) = next.filter(|first| *first < hole.first) {
                    rest.push(Span { first, last: hole.first - 1, ..span });
                }
                next = hole.last.checked_add(1);
            }
            rest.extend(next.filter(|first| *first <= span.last).map(|first| Span { first, ..span }));
        }
        Self(rest)
    }

    fn overlapping(&self, span: Span) -> impl Iterator<Item = &Span> {
        let start = self.0.partition_point(|own| (own.family, own.last) < (span.family, span.first));
        self.0[start..].iter().take_while(move |own| (own.family, own.first) <= (span.family, span.last))
    }
}

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::address::Assignable;

    /// Wide enough to cross two .255/.0 borders.
    const WINDOW: usize = 600;
    const WINDOWS: [(Family, u128); 4] = [
        (Family::IPv4, 0),
        (Family::IPv4, u32::MAX as u128 - WINDOW as u128 + 1),
        (Family::IPv6, 0),
        (Family::IPv6, u128::MAX - WINDOW as u128 + 1),
    ];

    fn pieces() -> impl Strategy<Value = Vec<(usize, usize, usize)>> {
        let offset = prop_oneof![0..WINDOW, Just(0), Just(WINDOW - 1)];
        prop::collection::vec((0..WINDOWS.len(), offset, 0..200usize), 0..12)
    }

    fn build(pieces: &[(usize, usize, usize)]) -> (AddressSet, [[bool; WINDOW]; 4]) {
        let mut array = [[false; WINDOW]; 4];
        let spans = pieces.iter().map(|&(window, first, length)| {
            let ((family, base), last) = (WINDOWS[window], (first + length).min(WINDOW - 1));
            array[window][first..=last].fill(true);
            Span { family, first: base + first as u128, last: base + last as u128 }
        });
        (spans.collect(), array)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn behaves_like_a_plain_array(kept in pieces(), removed in pieces(), skip_zero_and_255: bool) {
            let ((kept, kept_array), (removed, removed_array)) = (build(&kept), build(&removed));
            let set = kept.without(&removed);
            prop_assert_eq!(&set, &set.spans().collect::<AddressSet>(), "the spans are not merged");

            let mut members = Vec::new();
            for (window, (family, base)) in WINDOWS.into_iter().enumerate() {
                for offset in 0..WINDOW {
                    let address = family.address(base + offset as u128);
                    let member = kept_array[window][offset] && !removed_array[window][offset] && !address.is_unspecified();
                    prop_assert_eq!(set.contains(address), member, "{}", address);
                    members.extend(member.then_some(address));
                }
            }
            for family in Family::BOTH {
                let mut members: Vec<_> = members.iter().copied().filter(|member| Family::of(*member) == family).collect();
                prop_assert_eq!(set.of_family(family).size(), members.len() as u128);
                prop_assert_eq!(set.has_family(family), !members.is_empty());

                members.retain(|member| !(skip_zero_and_255 && member.is_ipv4() && matches!(number(*member) as u8, 0 | 255)));
                let assignable = Assignable::new(&set, family, skip_zero_and_255);
                prop_assert_eq!(assignable.size(), members.len() as u128);
                prop_assert_eq!(assignable.nth(assignable.size()), None);
                for (index, member) in (0..).zip(members) {
                    prop_assert_eq!(assignable.nth(index), Some(member));
                    prop_assert_eq!(assignable.position(member), Some(index));
                }
            }
        }
    }
}
