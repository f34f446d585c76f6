//! Annotations that were meant to be one of those that vipam reads.

use super::names;
use super::peer::Peers;

/// How many letters may be wrong, besides case and punctuation. kube-vip's other annotations all differ by more.
const MAX_SLIPS: usize = 2;

const OURS: [&str; 10] = [
    names::ADDRESSES,
    names::IGNORE,
    names::INTERFACE,
    names::LEASE,
    names::ASSIGNED,
    names::POOL,
    names::SHARING_KEY,
    names::SHARE_WITH,
    names::REPLACES,
    names::REASSIGN,
];

/// The annotations that users write for vipam to read.
pub(crate) fn known(peers: Peers) -> impl Iterator<Item = &'static str> {
    OURS.into_iter().chain(names::peer_annotations().filter(move |_| peers == Peers::Honoured))
}

/// The annotation that the unknown `key` is a near miss of.
pub(crate) fn intended(key: &str, peers: Peers) -> Option<&'static str> {
    let typed = letters(key);
    let slips = |name: &str| {
        let name = letters(name);
        if name.len().abs_diff(typed.len()) > MAX_SLIPS { usize::MAX } else { strsim::osa_distance(&name, &typed) }
    };
    // OpenELB tells its annotations apart by their last digit.
    let candidates = known(peers).filter(|name| !name.ends_with(|last: char| last.is_ascii_digit()));
    let nearest = candidates.min_by_key(|name| slips(name)).filter(|name| slips(name) <= MAX_SLIPS);
    nearest.or_else(|| under_another_prefix(key))
}

/// Such as `vipam.io/loadbalancerIPs` and `kube-vip.io/pool`.
fn under_another_prefix(key: &str) -> Option<&'static str> {
    let (prefix, name) = key.split_once('/')?;
    if !matches!(letters(prefix).trim_end_matches("io"), "kubevip" | "vipam") {
        return None;
    }
    OURS.into_iter().find(|ours| ours.split_once('/').is_some_and(|(_, own)| letters(own) == letters(name)))
}

fn letters(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
