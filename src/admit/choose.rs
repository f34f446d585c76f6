//! Assigns an address for each wanted family that has none.

use std::net::IpAddr;

use super::case::Case;
use super::draft::{Claim, Draft, Standing};
use super::permit::{Allowance, Permit, holders_agree, permit};
use super::vacancies::Vacancies;
use super::{families, order};
use crate::address::Item;
use crate::denial::{Denial, Unavailable};
use crate::pools::Pool;
use crate::service::FamilyPolicy;
use crate::settings::WhenFull;
use crate::sharing::replaces;
use crate::warning::Warning;
use crate::{Family, Reason, Service, ServiceKey};

pub(super) fn missing_families(case: &Case, draft: &mut Draft) -> Result<(), Denial> {
    let policy = families::policy(case);
    let single_and_served = policy == FamilyPolicy::SingleStack && !draft.claims.is_empty() && draft.dropped.is_empty();
    if !draft.fill || single_and_served {
        return Ok(());
    }
    let wanted = families::wanted(case)?;
    let (kept, mut shortages) = (draft.claims.len(), Vec::new());
    // IPv4 goes first whatever the primary family, because the IPv6 address is derived from it.
    for family in Family::BOTH.into_iter().filter(|family| wanted.contains(family)) {
        if draft.covers(family) {
            continue;
        }
        let was_live =
            draft.dropped.iter().any(|claim| claim.standing == Standing::Held && claim.item.family() == Some(family));
        if let Some(address) = announced(case, draft, family)?.filter(|_| !was_live) {
            draft.claims.push(Claim { item: Item::Address(address), assigned: false, standing: Standing::Held });
            continue;
        }
        match choose(case, draft, family) {
            Ok(claims) => draft.claims.extend(claims),
            Err(shortage @ (Denial::NoPool { .. } | Denial::Exhausted { .. })) if !was_live => shortages.push(shortage),
            Err(denial) => return Err(denial),
        }
    }
    settle_shortages(case, draft, kept, shortages)?;

    // Reordering the annotation makes kube-vip rebuild the addresses, so those that are live keep their places.
    let all_live =
        draft.dropped.is_empty() && draft.claims[..kept].iter().any(|claim| claim.standing == Standing::Held);
    if draft.claims.len() > kept && !all_live {
        draft.claims.sort_by_key(|claim| claim.item.family() != wanted.first().copied());
    }
    Ok(())
}

/// An address of `family` that another allocator left in the status. It is live, so it must not be replaced.
fn announced(case: &Case, draft: &Draft, family: Family) -> Result<Option<IpAddr>, Denial> {
    let Some(stored) = case.stored.filter(|stored| !stored.status.is_empty()) else { return Ok(None) };
    let pools = case.view.pools()?;
    let usable = |address: &IpAddr| {
        Family::of(*address) == family && pools.adopts(*address, &stored.key) && !draft.avoid.contains(address)
    };
    Ok(stored.status.iter().copied().find(usable))
}

fn settle_shortages(case: &Case, draft: &mut Draft, kept: usize, mut shortages: Vec<Denial>) -> Result<(), Denial> {
    let ran_out = |shortage: &Denial| matches!(shortage, Denial::Exhausted { .. });
    if families::policy(case) != FamilyPolicy::RequireDualStack && !draft.claims.is_empty() {
        draft.warnings.extend(shortages.into_iter().filter(ran_out).map(Warning::FamilyMissing));
        return Ok(());
    }
    shortages.sort_by_key(|shortage| !ran_out(shortage));
    let Some(shortage) = shortages.into_iter().next() else { return Ok(()) };
    // Only a Service that has nothing to lose may wait.
    let has_or_had = kept > 0 || draft.dropped.iter().any(|claim| claim.standing == Standing::Held);
    if !ran_out(&shortage) || case.view.options().when_full == WhenFull::Reject || has_or_had {
        return Err(shortage);
    }
    draft.claims.clear();
    draft.warnings.push(Warning::Pending(shortage));
    Ok(())
}

fn choose(case: &Case, draft: &Draft, family: Family) -> Result<Vec<Claim>, Denial> {
    let named = case.named_pool()?;
    let reserved = reserved(case, draft, family, named)?;
    if !reserved.is_empty() {
        return Ok(reserved);
    }
    if let Some(claim) = join(case, draft, predecessor_addresses(case, family)?, named, Reason::TakenOverFrom)? {
        return Ok(vec![claim]);
    }
    if let Some(claim) = join(case, draft, case.key_addresses(family)?, named, Reason::SharedWith)? {
        return Ok(vec![claim]);
    }
    from_pools(case, draft, family, named).map(|claim| vec![claim])
}

fn reserved(case: &Case, draft: &Draft, family: Family, named: Option<&Pool>) -> Result<Vec<Claim>, Denial> {
    let open = |pool: &&Pool| !pool.draining && named.is_none_or(|named| named.name == pool.name);
    for pool in case.view.pools()?.iter().filter(open) {
        let addresses = pool.reservations.get(&case.incoming.key).into_iter().flatten();
        let claims = addresses
            .filter(|address| Family::of(**address) == family && !draft.avoid.contains(address))
            .map(|&address| {
                permit(case, draft, &Permit { address, asked: false, from: Some(pool) })?;
                Ok(Claim::assigned(address, Some(pool.name.clone()), Reason::Reserved))
            })
            .collect::<Result<Vec<_>, Denial>>()?;
        if !claims.is_empty() {
            return Ok(claims);
        }
    }
    Ok(Vec::new())
}

fn predecessor_addresses<'a>(case: &Case<'a>, family: Family) -> Result<Vec<(IpAddr, &'a Service)>, Denial> {
    if case.incoming.consent.replaces.is_none() {
        return Ok(Vec::new());
    }
    let neighbours = case.services()?.load_balancers_in(case.namespace()).into_iter();
    Ok(case.addresses_of(neighbours.filter(|other| replaces(case.incoming, other)), family))
}

/// Takes one of the `offers`, or is denied: a Service that belongs with another never silently goes elsewhere.
fn join(
    case: &Case,
    draft: &Draft,
    offers: Vec<(IpAddr, &Service)>,
    named: Option<&Pool>,
    reason: fn(ServiceKey) -> Reason,
) -> Result<Option<Claim>, Denial> {
    let moves_to_pool = named.filter(|_| case.stored.is_some_and(|stored| stored.pool != case.incoming.pool));
    let left_behind =
        |address| draft.avoid.contains(&address) || moves_to_pool.is_some_and(|pool| !pool.contains(address));
    let mut first_refusal = None;
    for (address, partner) in offers.into_iter().filter(|(address, _)| !left_behind(*address)) {
        let asked = replaces(case.incoming, partner);
        match permit(case, draft, &Permit { address, asked, from: named }) {
            Ok(pool) => {
                return Ok(Some(Claim::assigned(
                    address,
                    pool.map(|pool| pool.name.clone()),
                    reason(partner.key.clone()),
                )));
            }
            Err(cause) => {
                first_refusal.get_or_insert(Denial::CannotJoin { partner: partner.key.clone(), cause: cause.into() })
            }
        };
    }
    first_refusal.map_or(Ok(None), Err)
}

fn from_pools(case: &Case, draft: &Draft, family: Family, named: Option<&Pool>) -> Result<Claim, Denial> {
    let candidate =
        |pool: &&Pool| pool.offers(family) && named.map_or(pool.auto_assign, |named| named.name == pool.name);
    let in_flight = case.discovered.in_flight.iter().copied().find(|address| Family::of(*address) == family);
    // It may be going to a partner, and partners must arrive at one address whatever each of them sees.
    if let Some(address) = in_flight.filter(|_| case.incoming.consent.key.is_some()) {
        return Err(Denial::InFlight(address));
    }
    let mut unavailable = Vec::new();
    for pool in case.view.pools()?.iter().filter(candidate) {
        if case.view.may_use(case.incoming, pool)? {
            match from_pool(case, draft, family, pool)? {
                Ok((address, reason)) => return Ok(Claim::assigned(address, Some(pool.name.clone()), reason)),
                Err(why) => unavailable.push(why),
            }
        }
    }
    Err(if let Some(address) = in_flight {
        Denial::InFlight(address)
    } else if unavailable.is_empty() {
        Denial::NoPool { family, service: case.incoming.key.clone() }
    } else {
        Denial::Exhausted { family, pools: unavailable }
    })
}

/// The outer error ends the request; the inner one moves on to the next pool.
fn from_pool(
    case: &Case,
    draft: &Draft,
    family: Family,
    pool: &Pool,
) -> Result<Result<(IpAddr, Reason), Unavailable>, Denial> {
    if pool.draining {
        return Ok(Err(Unavailable::Draining(pool.name.clone())));
    }
    let dhcp =
        (pool.dhcp.contains(&family) && !draft.avoid.contains(&family.dhcp())).then(|| (family.dhcp(), Reason::Dhcp));
    if let Some(dhcp) = dhcp.clone().filter(|_| !pool.addresses.has_family(family)) {
        return Ok(Ok(dhcp));
    }
    let vacancies = Vacancies::new(case, draft, pool, family)?;
    let allowance = Allowance::of(case, draft, pool, family)?;
    let over_quota = allowance.refusal(None);

    let free = || {
        over_quota
            .is_none()
            .then(|| order::pick(case, draft, &vacancies))
            .flatten()
            .map(|address| (address, Reason::Free))
    };
    let packed = || {
        let has_room = |address: &IpAddr| {
            allowance.refusal(Some(*address)).is_none()
                && !vacancies.pools.withheld.contains(*address)
                && holders_agree(case, *address, Some(pool), false).is_ok()
        };
        let candidates = (family == Family::IPv4 && vacancies.pools.packs(pool, case.namespace()))
            .then(|| order::rank_shared(case, &vacancies));
        candidates.into_iter().flatten().find(has_room).map(|address| (address, Reason::Packed))
    };
    // The first holder of a key starts on an empty address, to leave room for its partners.
    let found = if case.incoming.consent.key.is_some() { free().or_else(packed) } else { packed().or_else(free) };
    let full = || Unavailable::Full { pool: pool.name.clone(), size: vacancies.all.size() };
    Ok(found.or(dhcp).ok_or_else(|| over_quota.clone().unwrap_or_else(full)))
}
