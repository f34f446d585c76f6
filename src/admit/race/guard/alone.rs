//! The guards of a policy that can read only Services, as with Kubewarden's default rights or before Kubernetes 1.33.
//!
//! No recheck runs beside such a policy, so its guards must stop more than they otherwise do. It also has to tell the
//! range of ClusterIPs, and which of them are taken, from its list of Services.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::Context;
use crate::model::address::{AddressSet, Family, Span, number};
use crate::model::{Band, Denial, Grant, Risk, Warning};

/// Racers must agree on the range, so no more than 2^12 addresses are used. Nearly any ClusterIP proves that many.
const MOST_BITS: u32 = 12;
/// The API server's own default is a /24, and installers choose more.
const ASSUMED_BITS: u32 = 8;
/// A ClusterIP below 2^4 is hand-picked, as that of the DNS Service is, and says nothing about the range.
const HAND_PICKED_BITS: u32 = 4;
/// The API server's range for IPv4 has at most 2^20 addresses before Kubernetes 1.33.
const SEARCHED_BITS: u32 = 20;

/// Why the policy is on its own for this create, if it is.
pub(super) fn cause(context: &Context) -> Option<String> {
    let matters = context.view.settings.guards_cluster_ips() && context.edit.is_create;
    matters.then(|| context.view.why_cluster_ips_are_unreadable())?
}

/// The start of the cluster's primary range: from `default/kubernetes`, which has its first address, as far as the
/// ClusterIPs of other Services prove it to reach.
pub(super) fn band(context: &Context) -> Option<Band> {
    // The list of `scan: exposed` lacks most ClusterIPs, and a taken one would get the Service refused for ever.
    if context.view.settings.scans_exposed_only() {
        return None;
    }
    let first = context.view.api_address().ok()??;
    let (family, network) = (Family::of(first), number(first).checked_sub(1)?);
    let possible_bits = network.trailing_zeros().min(SEARCHED_BITS);
    let services = context.view.every_service().ok()?;
    // vipam's own ClusterIPs are no proof, and would change the answer between two racers.
    let needs = |bits: &u32| {
        let beyond = Span { family, first: network + (1 << (bits - 1)), last: network + ((1 << possible_bits) - 1) };
        let beyond: AddressSet = [beyond].into_iter().collect();
        let is_beyond = |cluster_ip: &IpAddr| beyond.contains(*cluster_ip);
        services
            .holding_any_of(&beyond)
            .any(|other| !other.is_load_balancer() && other.cluster_ips.iter().any(is_beyond))
    };
    let proven = (HAND_PICKED_BITS + 1..=possible_bits.min(MOST_BITS)).rev().find(needs);
    let bits = proven.unwrap_or(possible_bits.min(ASSUMED_BITS));
    Some(Band::of(IpNet::new(first, IpNet::from(first).max_prefix_len() - bits as u8).ok()?))
}

/// Whether an unrelated Service could be assigned the address in this instant, and would then be a duplicate.
pub(super) fn is_open_to_racers(context: &Context, grant: &Grant) -> Result<bool, Denial> {
    let pools = context.view.pools()?;
    Ok(pools.containing(grant.address).any(|pool| !pools.packs(pool, context.namespace()))
        && !pools.withheld.contains(grant.address)
        && context.other_holders(grant.address)?.is_empty())
}

/// What only the recheck could have prevented. `has_both_guards` is for the Service's first address.
pub(super) fn warning(context: &Context, outcome: &Outcome, has_both_guards: bool) -> Result<Option<Warning>, Denial> {
    if outcome.new_addresses().next().is_none() || cause(context).is_none() {
        return Ok(None);
    }
    let pools = context.view.pools()?;
    let mut grants: Vec<_> = outcome.new_addresses().collect();
    grants.retain(|grant| !pools.reserved_for(grant.address).contains(&context.incoming.key));
    for grant in &grants {
        // The IPv6 address follows from the IPv4 one, but a second address of a family has no guards of its own.
        let is_another =
            |other: &&Grant| other.address != grant.address && other.address.is_ipv4() == grant.address.is_ipv4();
        if (!has_both_guards || grants.iter().any(is_another)) && is_open_to_racers(context, grant)? {
            return Ok(Some(Warning::Alone(Risk::Duplicate)));
        }
    }
    let has_quota = |grant: &&Grant| pools.containing(grant.address).any(|pool| pool.quota.is_some());
    Ok(grants.iter().any(has_quota).then_some(Warning::Alone(Risk::Quota)))
}
