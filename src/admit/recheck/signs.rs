//! What a ticket's ClusterIP and name show of the address that its create wants.
//!
//! The guard derives the ClusterIP of a Service that may not share from its address alone. So such a create need not be
//! waited for if that is another address.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::admit::allocate::first_partner;
use crate::admit::context::Context;
use crate::admit::token::Token;
use crate::model::address::{Assignable, Family};
use crate::model::pools::Pools;
use crate::model::service::ServiceKey;
use crate::model::service_cidr::{Band, ServiceCidr};
use crate::model::ticket::Ticket;

/// Any other ClusterIP can look like a derived one by chance. Signs count only where at most one in this many does.
const ODDS: u128 = 200;
/// A larger pool would take longer to go through than most waits.
const MOST_ADDRESSES: u128 = 1_024;

pub(super) struct Signs<'a> {
    context: &'a Context<'a>,
    own: &'a [IpAddr],
    /// From a ClusterIP to the address that it is the guard of.
    table: OnceCell<BTreeMap<IpAddr, IpAddr>>,
}

impl<'a> Signs<'a> {
    pub fn new(context: &'a Context<'a>, own: &'a [IpAddr]) -> Self {
        Self { context, own, table: OnceCell::new() }
    }

    /// Whether the create behind `ticket` can take none of our addresses, and nothing of our quota.
    pub fn rule_out(&self, ticket: &Ticket) -> bool {
        let Ok(pools) = self.context.view.pools() else { return false };
        if self.are_reserved_apart(pools, &ticket.service) {
            return true;
        }
        let has_quota = |address: &IpAddr| pools.containing(*address).any(|pool| pool.quota.is_some());
        if ticket.service.namespace == self.context.namespace() && self.own.iter().any(has_quota) {
            return false;
        }
        let Ok(Some(cidr)) = self.context.view.service_cidr() else { return false };
        let Some(theirs) = self.table.get_or_init(|| table(pools, cidr)).get(&ticket.cluster_ip) else { return false };
        // It may have an address of the other family too. The guard keeps that one apart from ours, if we have the guard.
        let is_guarded =
            |own| guard_of(own, cidr).is_some_and(|guard| self.context.incoming.cluster_ips.contains(&guard));
        self.own.iter().all(|&own| own != *theirs && (Family::of(own) == Family::of(*theirs) || is_guarded(own)))
    }

    /// Nobody can join a reservation before its owner is stored, and it needs no quota.
    ///
    /// A Service without one is still waited for: while a lock rolls out, older settings may assign it our address.
    fn are_reserved_apart(&self, pools: &Pools, other: &ServiceKey) -> bool {
        let mut owners = self.own.iter().map(|&address| pools.reserved_for(address));
        owners.all(|owners| owners.contains(&self.context.incoming.key) && !owners.contains(other))
            && pools.reservations().any(|(_, owner)| owner == other)
    }
}

fn guard_of(address: IpAddr, cidr: &ServiceCidr) -> Option<IpAddr> {
    Token { address, port: None }.cluster_ips(cidr.band(Family::of(address))?).next()
}

fn table(pools: &Pools, cidr: &ServiceCidr) -> BTreeMap<IpAddr, IpAddr> {
    let few = |band: Band| {
        let all = Assignable::new(&pools.union, band.family, false);
        let is_few = all.size() <= MOST_ADDRESSES.min(u128::from(band.size) / ODDS);
        is_few.then(|| (0..).map_while(|index| all.nth(index)).collect::<Vec<_>>())
    };
    let ipv4 = cidr.band(Family::IPv4).and_then(few).unwrap_or_default();
    // In a large IPv6 pool, a dual-stack Service's address follows from its IPv4 one.
    let paired = || {
        let tables: Vec<_> =
            pools.iter().map(|pool| pool.assignable(Family::IPv6)).filter(|all| all.size() > 0).collect();
        let partners =
            tables.iter().flat_map(|table| ipv4.iter().filter_map(move |own| first_partner(*own, table, pools)));
        partners.take(MOST_ADDRESSES as usize).collect()
    };
    let ipv6 = cidr.band(Family::IPv6).map(|band| few(band).unwrap_or_else(paired)).unwrap_or_default();
    ipv4.iter().chain(&ipv6).filter_map(|&address| Some((guard_of(address, cidr)?, address))).collect()
}
