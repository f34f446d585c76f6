//! What a Service asks for in the annotations of other allocators, vipam's peers.

use crate::model::address::{Item, MAX_PER_SERVICE};

/// The `peerAnnotations` setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Peers {
    Honoured,
    Ignored,
}

/// One annotation that is not blank.
#[derive(Clone, Debug)]
pub(crate) struct PeerValue {
    pub annotation: &'static str,
    pub text: String,
}

impl PeerValue {
    /// The value as a list of addresses, cut off just past the limit. No peer takes a hostname.
    pub fn items(&self) -> Vec<Item> {
        // Calico's is a JSON list.
        let parts = self
            .text
            .split(',')
            .map(|part| part.trim_matches(|letter: char| letter.is_whitespace() || "[]\"".contains(letter)));
        let parts = parts.filter(|part| !part.trim().is_empty()).take(MAX_PER_SERVICE + 1);
        let item = |part| match Item::parse(part) {
            Item::Hostname(text) => Item::Malformed(text),
            item => item,
        };
        parts.map(item).collect()
    }

    fn lists_the_same_as(&self, other: &Self) -> bool {
        let own = self.items();
        let others = other.items();
        own.iter().all(|item| others.contains(item)) && others.iter().all(|item| own.contains(item))
    }
}

/// A Service can have each kind in several spellings. They are in the order of the lists in `names.rs`.
#[derive(Clone, Debug, Default)]
pub(crate) struct PeerAnnotations {
    pub addresses: Vec<PeerValue>,
    pub pools: Vec<PeerValue>,
    pub sharing_key: Option<String>,
    pub share_with: Option<String>,
}

impl PeerAnnotations {
    pub const NONE: &Self = &Self { addresses: Vec::new(), pools: Vec::new(), sharing_key: None, share_with: None };

    /// The lists of addresses that `stored` has in no spelling.
    pub fn new_addresses<'a>(&'a self, stored: &Self) -> Vec<&'a PeerValue> {
        self.addresses.iter().filter(|value| !stored.addresses.iter().any(|old| old.lists_the_same_as(value))).collect()
    }

    /// Whether both name the same addresses and pools, in whatever spelling.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        let adds_nothing = |one: &Self, to: &Self| one.new_addresses(to).is_empty() && one.new_pools(to).is_empty();
        adds_nothing(self, other) && adds_nothing(other, self)
    }

    /// The names of pools that `stored` has in no spelling.
    pub fn new_pools<'a>(&'a self, stored: &Self) -> Vec<&'a PeerValue> {
        self.pools.iter().filter(|value| stored.pools.iter().all(|old| old.text != value.text)).collect()
    }
}
