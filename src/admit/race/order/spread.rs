//! Picks a free address evenly, by a hash.

use std::net::IpAddr;

use crate::admit::common::FreeAddresses;
use crate::admit::race::hash;
use crate::model::ServiceKey;
use crate::model::address::{Assignable, number};

/// Enough to find a free address 99 times in 100 in a pool that is 93% full.
pub(crate) const PROBES: u128 = 64;

pub(crate) fn seed_of_name(key: &ServiceKey) -> u128 {
    hash::stable(&[b"name", key.namespace.as_bytes(), key.name.as_bytes()])
}

/// The addresses that `seed` tries, in order.
fn draws(seed: u128, from: &Assignable) -> impl Iterator<Item = IpAddr> {
    (0..PROBES).map_while(move |attempt| from.nth(hash::derive(seed, attempt).checked_rem(from.size())?))
}

/// Draws from the whole pool until a draw is free. That is as even as drawing from the free addresses, but the result
/// does not shift each time that some other Service comes or goes.
pub(crate) fn spread_evenly(
    seed: u128,
    candidates: &FreeAddresses,
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    let search = |from| draws(seed, from).find(|address| candidates.is_free(*address) && !obstructed(*address));
    if let Some(address) = search(&candidates.all) {
        return Some(address);
    }
    let free = candidates.free();
    search(&free).or_else(|| draws(seed, &free).next())
}

/// Like [`spread_evenly`], but steady in a nearly full pool too: no pick depends on whether another address is free. So
/// siblings agree on each other's picks, whichever of them each one sees stored.
pub(crate) fn spread_steadily(
    seed: u128,
    candidates: &FreeAddresses,
    picked: &[IpAddr],
    obstructed: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    /// Among more free addresses than this, siblings seldom meet anyway.
    const RANKED: u128 = 256;
    let is_open = |address: &IpAddr| !picked.contains(address) && candidates.is_free(*address);
    if let Some(address) = draws(seed, &candidates.all).find(|address| is_open(address) && !obstructed(*address)) {
        return Some(address);
    }
    let free = candidates.free();
    let open = (0..RANKED).map_while(|index| free.nth(index)).filter(|address| !picked.contains(address));
    open.min_by_key(|address| (obstructed(*address), hash::derive(seed, number(*address))))
}
