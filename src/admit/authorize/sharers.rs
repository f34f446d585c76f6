//! What a change must not do to the Services that share an address, or to kube-vip.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::common::{AllocatedAddress, Basis, Context};
use crate::admit::edit::{Field, Traffic};
use crate::admit::intent::Intent;
use crate::model::{Denial, Family, Obstacle, Service, Terms, Warning};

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
    if context.edit.changes_sharing_terms() {
        for address in kept_addresses(context, allocated)? {
            warnings.extend(check_new_terms(context, address)?);
        }
    }

    let has_new_consent = context.edit.has_new_consent();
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
fn kept_addresses(context: &Context, allocated: &[AllocatedAddress]) -> Result<BTreeSet<IpAddr>, Denial> {
    let held = allocated.iter().filter(|each| each.basis == Basis::Held);
    let mut kept: BTreeSet<_> = held.filter_map(|each| each.item.concrete()).collect();
    for address in context.edit.external_ips.kept() {
        kept.extend(context.view.pools()?.union.contains(address).then_some(address));
    }
    Ok(kept)
}

fn check_new_terms(context: &Context, address: IpAddr) -> Result<Vec<Warning>, Denial> {
    let mut warnings = Vec::new();
    for holder in context.other_holders(address)? {
        // Anybody can write kube-vip's DHCP note, and it must not freeze the ports of the address's real holder.
        if holder.in_use().all(|own| own != address) {
            continue;
        }
        let (coverage, pools) = (&context.view.settings.coverage, context.view.pools()?);
        // The two cannot change their selectors at the same instant, so one of them has to go first.
        let goes_first = context.incoming.has_same_owner(holder) && context.edit.selected_the_same_pods(holder);
        match context.edit.new_obstacle(holder, |pair| Terms::between(coverage, pools, address, pair)) {
            None => {}
            Some(Obstacle::TrafficPolicy) if goes_first => {
                warnings.push(Warning::SelectorsDiffer { address, partner: holder.key.clone() });
            }
            Some(obstacle) => return Err(Denial::Held { address, holder: holder.key.clone(), obstacle }),
        }
    }
    Ok(warnings)
}
