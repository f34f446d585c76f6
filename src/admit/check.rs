//! Checks what the request introduces, and nothing that was there before.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::case::Case;
use super::draft::{Claim, Draft, Standing};
use super::families;
use super::permit::{Permit, permit};
use super::wish::within_limit;
use crate::address::Item;
use crate::denial::Denial;
use crate::service::FamilyPolicy;
use crate::settings::{OnConflict, OutsidePools};
use crate::sharing::{Obstacle, Terms, fit_one_node};
use crate::warning::Warning;
use crate::{Family, Grant, Reason, Service};

/// Grants or refuses each address that the request names and the stored Service does not have.
pub(super) fn requests(case: &Case, draft: &mut Draft) -> Result<(), Denial> {
    while let Some(index) = draft.claims.iter().position(|claim| claim.standing == Standing::Unchecked) {
        let claim = draft.claims[index].clone();
        let replaceable = claim.assigned || case.view.options().on_conflict == OnConflict::Reassign;
        match grant(case, draft, &claim) {
            Ok(grant) => draft.claims[index].standing = grant.map_or(Standing::Passed, Standing::Granted),
            Err(denial) if replaceable && denial.is_conflict() => {
                draft.claims.remove(index);
                draft.refusals.push((claim.item.clone(), denial));
                fall_back(case, draft, index, &claim);
                draft.dropped.push(claim);
            }
            Err(denial) => return Err(denial),
        }
    }
    both_families_named(case, draft)
}

fn grant(case: &Case, draft: &mut Draft, claim: &Claim) -> Result<Option<Grant>, Denial> {
    let annotated = draft.typed.as_ref().is_some_and(|list| list.items.contains(&claim.item));
    let address = match &claim.item {
        Item::Address(address) => *address,
        other if !annotated => return Err(Denial::MalformedField(other.to_string())),
        Item::Malformed(text) => return Err(Denial::MalformedItem(text.clone())),
        Item::Hostname(name) if case.view.options().outside_pools == OutsidePools::Reject => {
            return Err(Denial::OutsidePools(name.clone()));
        }
        Item::Hostname(_) => return Ok(None),
    };
    if claim.assigned
        && let Some((address, partner)) = key_elsewhere(case, address)?
    {
        return Err(Denial::KeyIsElsewhere { address, partner: partner.key.clone() });
    }
    let pool = permit(case, draft, &Permit { address, asked: !claim.assigned, from: case.named_pool()? })?;
    if pool.is_none() && !address.is_unspecified() && case.view.options().outside_pools == OutsidePools::Warn {
        draft.warnings.push(Warning::OutsidePools(address));
    }
    let reason = if claim.assigned { Reason::Restored } else { Reason::Requested };
    Ok(Some(Grant { address, pool: pool.map(|pool| pool.name.clone()), reason }))
}

/// The address of the sharing key and a holder of it, if that is not `address`.
fn key_elsewhere<'a>(case: &Case<'a>, address: IpAddr) -> Result<Option<(IpAddr, &'a Service)>, Denial> {
    let addresses = case.key_addresses(Family::of(address))?;
    Ok(addresses.first().copied().filter(|_| addresses.iter().all(|(each, _)| *each != address)))
}

/// A live Service whose request is refused keeps the addresses that it has.
fn fall_back(case: &Case, draft: &mut Draft, index: usize, refused: &Claim) {
    draft.reopen();
    let Some(stored) = case.stored else { return };
    let any_family = draft.claims.is_empty() || families::policy(case) != FamilyPolicy::SingleStack;
    let kept = stored.items().iter().filter(|item| {
        item.address().is_some_and(|address| {
            let family = Family::of(address);
            let given_up = draft.avoid.contains(&address) || draft.dropped.iter().any(|claim| claim.item == **item);
            (any_family || refused.item.family().is_none_or(|refused| refused == family))
                && !draft.covers(family)
                && !given_up
        })
    });
    let kept: Vec<_> = kept.map(|item| Claim::of(stored, item, Standing::Held)).collect();
    draft.claims.splice(index..index, kept);
}

fn both_families_named(case: &Case, draft: &Draft) -> Result<(), Denial> {
    let required = Some(FamilyPolicy::RequireDualStack);
    let old_news =
        case.stored.is_some_and(|stored| stored.family_policy == required && stored.annotation == draft.typed);
    if !draft.users_annotation || Some(families::policy(case)) != required || old_news {
        return Ok(());
    }
    Family::BOTH
        .into_iter()
        .find(|family| !draft.covers(*family))
        .map_or(Ok(()), |family| Err(Denial::FamilyNotNamed(family)))
}

/// A new `externalIPs` entry inside a pool is a request like any other.
pub(super) fn external_ips(case: &Case, draft: &mut Draft) -> Result<(), Denial> {
    let mut new: BTreeSet<IpAddr> = case.incoming.external_ips.iter().copied().collect();
    let stored = case.stored.into_iter().flat_map(|stored| stored.external_ips.iter().copied());
    for known in stored.chain(draft.addresses()).chain(super::write::stale_external_ips(case, draft)) {
        new.remove(&known);
    }
    if new.is_empty() {
        return Ok(());
    }
    let pools = case.view.pools()?;
    new.retain(|address| pools.union.contains(*address) || pools.excluded.contains(*address));
    within_limit(new.len())?;
    for address in new {
        let pool = permit(case, draft, &Permit { address, asked: true, from: None })?;
        draft.external_grants.push(Grant {
            address,
            pool: pool.map(|pool| pool.name.clone()),
            reason: Reason::Requested,
        });
    }
    Ok(())
}

/// A change of ports, traffic policy or consent must not set the Service against those that it shares with.
pub(super) fn sharers(case: &Case, draft: &mut Draft) -> Result<(), Denial> {
    if let Some(stored) = case.stored.filter(|stored| case.incoming.changes_sharing_terms(stored)) {
        let kept_external: BTreeSet<_> = case.incoming.external_ips.iter().collect();
        let external = stored.external_ips.iter().filter(|address| kept_external.contains(address));
        let held = draft.claims.iter().filter(|claim| claim.standing == Standing::Held);
        for address in held.filter_map(|claim| claim.item.concrete()) {
            no_new_obstacle(case, stored, address)?;
        }
        for address in external {
            if case.view.pools()?.union.contains(*address) {
                no_new_obstacle(case, stored, *address)?;
            }
        }
    }
    let key_is_new = case.stored.is_none_or(|stored| stored.consent != case.incoming.consent);
    let doubtful = draft.claims.iter().filter(|claim| key_is_new || claim.grant().is_some());
    for address in doubtful.filter_map(|claim| claim.item.concrete()).collect::<Vec<_>>() {
        let apart = key_elsewhere(case, address)?.filter(|(other, _)| !draft.avoid.contains(other));
        draft
            .warnings
            .extend(apart.map(|(_, partner)| Warning::ApartFromKey { address, partner: partner.key.clone() }));
    }
    Ok(())
}

fn no_new_obstacle(case: &Case, stored: &Service, address: IpAddr) -> Result<(), Denial> {
    // Anybody can write kube-vip's DHCP note, and it must not freeze the ports of the address's real holder.
    let uses_it = |holder: &&Service| holder.in_use().any(|own| own == address);
    for holder in case.other_holders(address)?.into_iter().filter(uses_it) {
        let terms = Terms::between(case.view.settings, case.view.pools()?, address, [stored, holder]);
        let introduced = match (terms.obstacle(stored, holder), terms.obstacle(case.incoming, holder)) {
            (None, now) => now,
            (Some(Obstacle::Foreign), _) | (_, None) => None,
            // They were at odds already, so only what breaks for the first time is news.
            (Some(_), Some(_)) => {
                let added = &case.incoming.ports() - &stored.ports();
                let parted = fit_one_node(stored, holder) && !fit_one_node(case.incoming, holder);
                let port = added.intersection(&holder.ports()).next().copied();
                port.map(Obstacle::Port).or(parted.then_some(Obstacle::TrafficPolicy))
            }
        };
        if let Some(obstacle) = introduced {
            return Err(Denial::Held { address, holder: holder.key.clone(), obstacle });
        }
    }
    Ok(())
}
