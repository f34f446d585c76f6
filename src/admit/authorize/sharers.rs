//! What a change must not do to the Services that share an address, or to kube-vip.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::common::allocated::{AllocatedAddress, Basis};
use crate::admit::common::context::Context;
use crate::admit::edit::{Field, Traffic};
use crate::admit::intent::Intent;
use crate::model::address::Family;
use crate::model::reply::{Denial, Warning};
use crate::model::service::Service;
use crate::model::sharing::{Obstacle, Terms, fit_one_node, select_the_same_pods};

/// Refuses a request that brings the user's lease name and Local traffic together.
pub(crate) fn lease_name(context: &Context) -> Result<(), Denial> {
    match (context.edit.lease, context.edit.traffic) {
        (Field::Set(_), Traffic::Local) | (Field::Set(_) | Field::Kept(_), Traffic::ToLocal) => {
            Err(Denial::LeaseWithLocalTraffic)
        }
        _ => Ok(()),
    }
}

/// A change of ports, traffic policy or consent must not set the Service against those that it shares with.
pub(crate) fn sharers(
    context: &Context,
    intent: &Intent,
    allocated: &[AllocatedAddress],
) -> Result<Vec<Warning>, Denial> {
    let mut warnings = Vec::new();
    if let Some(stored) = context.stored
        && context.incoming.changes_sharing_terms(stored, context.peers())
    {
        for address in kept_addresses(context, stored, allocated)? {
            warnings.extend(check_new_terms(context, stored, address)?);
        }
    }

    let has_new_consent = context.stored.is_none_or(|stored| context.incoming.changes_consent(stored, context.peers()));
    for each in allocated.iter().filter(|each| has_new_consent || each.grant().is_some()) {
        if let Some(address) = each.item.concrete()
            && let Some((elsewhere, partner)) = key_elsewhere(context, address)?
            && !intent.avoid.contains(&elsewhere)
        {
            warnings.push(Warning::ApartFromKey { address, partner: partner.key.clone() });
        }
    }
    Ok(warnings)
}

/// The address of the Service's sharing key and a holder of it, if that is not `address`.
///
/// A peer's key only permits sharing, so it has no address of its own.
pub(crate) fn key_elsewhere<'a>(
    context: &Context<'a>,
    address: IpAddr,
) -> Result<Option<(IpAddr, &'a Service)>, Denial> {
    if context.incoming.sharing_key.is_none() {
        return Ok(None);
    }
    let addresses = context.key_addresses(Family::of(address))?;
    if addresses.iter().any(|(each, _)| *each == address) {
        return Ok(None);
    }
    Ok(addresses.first().copied())
}

/// The addresses that the stored Service goes on holding: in its annotation, and in a pool through `externalIPs`.
fn kept_addresses(
    context: &Context,
    stored: &Service,
    allocated: &[AllocatedAddress],
) -> Result<BTreeSet<IpAddr>, Denial> {
    let held = allocated.iter().filter(|each| each.basis == Basis::Held);
    let mut kept: BTreeSet<_> = held.filter_map(|each| each.item.concrete()).collect();
    let wanted = &context.edit.external_ips.users;
    for address in stored.external_ips.iter().filter(|entry| wanted.contains(entry)) {
        if context.view.pools()?.union.contains(*address) {
            kept.insert(*address);
        }
    }
    Ok(kept)
}

fn check_new_terms(context: &Context, stored: &Service, address: IpAddr) -> Result<Vec<Warning>, Denial> {
    let incoming = context.incoming;
    let mut warnings = Vec::new();
    for holder in context.other_holders(address)? {
        // Anybody can write kube-vip's DHCP note, and it must not freeze the ports of the address's real holder.
        if holder.in_use().all(|own| own != address) {
            continue;
        }
        let terms = Terms::between(&context.view.settings.coverage, context.view.pools()?, address, [stored, holder]);
        // The two cannot change their selectors at the same instant, so one of them has to go first.
        let goes_first = incoming.has_same_owner(holder) && select_the_same_pods(stored, holder);
        match introduced_obstacle(&terms, stored, incoming, holder) {
            None => {}
            Some(Obstacle::TrafficPolicy) if goes_first => {
                warnings.push(Warning::SelectorsDiffer { address, partner: holder.key.clone() });
            }
            Some(obstacle) => return Err(Denial::Held { address, holder: holder.key.clone(), obstacle }),
        }
    }
    Ok(warnings)
}

fn introduced_obstacle(terms: &Terms, stored: &Service, incoming: &Service, holder: &Service) -> Option<Obstacle> {
    let now = terms.obstacle(incoming, holder)?;
    match terms.obstacle(stored, holder) {
        None => Some(now),
        Some(Obstacle::Foreign) => None,
        // Differing selectors come last among the obstacles, so any other one is new.
        Some(Obstacle::TrafficPolicy) if now != Obstacle::TrafficPolicy => Some(now),
        // They were at odds already, so only what breaks for the first time counts.
        Some(_) => {
            let before = stored.ports();
            let theirs = holder.ports();
            if let Some(port) =
                incoming.ports().into_iter().find(|port| !before.contains(port) && theirs.contains(port))
            {
                return Some(Obstacle::Port { port, replaceable: false });
            }
            let is_parted = fit_one_node(stored, holder) && !fit_one_node(incoming, holder);
            if is_parted { Some(Obstacle::TrafficPolicy) } else { None }
        }
    }
}
