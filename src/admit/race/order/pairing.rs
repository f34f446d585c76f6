//! Derives a dual-stack Service's IPv6 address from its IPv4 one.
//!
//! A Service with one port can guard only its IPv4 address with a nodePort. If different IPv4 addresses lead to
//! different IPv6 ones, that guards both. So the IPv6 pool is read as a table, row by row, with one column for each IPv4
//! address, and a Service takes the first free address in the column of its own.

use std::net::IpAddr;

use super::spread::PROBES;
use crate::admit::common::{Context, FreeAddresses};
use crate::model::Pools;
use crate::model::address::{Assignable, Family, number};

const ALL_IPV4: u128 = 1 << 32;

/// `None` unless `candidates` are IPv6 and the Service has an IPv4 address to itself, or if its column is full.
pub(crate) fn ipv6_partner(context: &Context, own: &[IpAddr], candidates: &FreeAddresses) -> Option<IpAddr> {
    let ipv4 = own.iter().copied().find(IpAddr::is_ipv4)?;
    // Unrelated Services on one IPv4 address would all be paired alike.
    if candidates.all.family() != Family::IPv6 || may_be_shared(context, ipv4, candidates) {
        return None;
    }
    let headers = column_headers(ipv4, &candidates.all, candidates.occupancy.pools);
    let mut cells = column(ipv4, &candidates.all, &headers)?;
    cells.find(|address| candidates.is_free(*address)).or_else(|| spare_column(ipv4, &headers, candidates))
}

fn column<'a>(
    ipv4: IpAddr,
    table: &'a Assignable,
    headers: &Assignable,
) -> Option<impl Iterator<Item = IpAddr> + use<'a>> {
    // With room for a column per possible address, the pairing survives edits of the IPv4 pools.
    let (column, width) =
        if table.size() >= ALL_IPV4 { (number(ipv4), ALL_IPV4) } else { (headers.position(ipv4)?, headers.size()) };
    Some((0..PROBES).map_while(move |row| table.nth(column + row * width)))
}

fn may_be_shared(context: &Context, ipv4: IpAddr, candidates: &FreeAddresses) -> bool {
    let pools = candidates.occupancy.pools;
    pools.containing(ipv4).any(|pool| pools.packs(pool, context.namespace()))
        || pools.reserved_for(ipv4).len() > 1
        || candidates.occupancy.held_in(&[ipv4].into_iter().collect()).next().is_some()
}

/// The IPv4 addresses that have a column: those of all pools, or if they are too many, those of the pool of `ipv4`.
fn column_headers(ipv4: IpAddr, table: &Assignable, pools: &Pools) -> Assignable {
    let of_all_pools = Assignable::new(&pools.union, Family::IPv4, false);
    if of_all_pools.size() > table.size()
        && let Some(pool) = pools.containing(ipv4).next()
    {
        return Assignable::new(&pool.addresses, Family::IPv4, false);
    }
    of_all_pools
}

/// For a free IPv4 address whose column an IPv6-only Service has taken.
///
/// An IPv4-only Service leaves its own column unused. The nth free IPv4 address whose column is taken gets the nth such
/// column, so that still no two meet.
fn spare_column(ipv4: IpAddr, headers: &Assignable, candidates: &FreeAddresses) -> Option<IpAddr> {
    let free_counterparts_of_held = |held_in: &Assignable, counterparts: &Assignable| {
        let positions = candidates.occupancy.held_in(held_in.set()).filter_map(|held| held_in.position(held));
        let mut found: Vec<_> = positions.filter_map(|position| counterparts.nth(position)).collect();
        found.dedup();
        found.retain(|address| candidates.is_free(*address));
        found
    };
    let displaced = free_counterparts_of_held(&candidates.all, headers);
    let spare = free_counterparts_of_held(headers, &candidates.all);
    spare.get(displaced.binary_search(&ipv4).ok()?).copied()
}
