//! What an update wants. An address never changes unless the update asks for it.

use super::{agree, create, disagreement, leave_named, within_limit};
use crate::Service;
use crate::address::{AddressList, Item};
use crate::admit::case::Case;
use crate::admit::draft::{Claim, Draft, Standing};
use crate::admit::families;
use crate::denial::Denial;
use crate::service::FamilyPolicy;
use crate::warning::Warning;

pub(super) fn wish(case: &Case, stored: &Service) -> Result<Draft, Denial> {
    let incoming = case.incoming;
    // Beside a live status address, an exported manifest asks for nothing.
    let asks = |item: &Item| stored.status.is_empty() || !is_leftover(incoming, stored, item);
    if stored.items().is_empty() && incoming.items().iter().any(asks) {
        return first_request(case, stored);
    }
    let mut draft = as_stored(case, stored);
    match edited_annotation(incoming, stored)? {
        Some(list) => take_annotation(incoming, stored, list, &mut draft)?,
        None => take_field(case, stored, &mut draft)?,
    }
    follow_family_policy(case, stored, &mut draft)?;
    leave_named(case, &mut draft);
    follow_pool(case, stored, &mut draft)?;
    Ok(draft)
}

/// The stored Service has no address of ours, and the update names one.
fn first_request(case: &Case, stored: &Service) -> Result<Draft, Denial> {
    let mut draft = create::wish(case)?;
    for claim in &mut draft.claims {
        if let Some(address) = claim.item.address().filter(|address| stored.status.contains(address))
            && case.view.pools()?.adopts(address, &stored.key)
        {
            claim.standing = Standing::Held;
        }
    }
    draft.best_effort = stored.status.is_empty() && draft.claims.iter().all(|claim| claim.assigned);
    Ok(draft)
}

/// The draft of an update that asks for nothing: what a replace dropped is back, and a legacy Service is migrated.
fn as_stored(case: &Case, stored: &Service) -> Draft {
    if stored.items().is_empty() {
        return adopt(case, stored);
    }
    let incoming = case.incoming;
    // The marker is the user's to edit, but says nothing about an address that the update does not list.
    let pinned = incoming.is_pinned();
    let marker_applies = pinned || (incoming.marker.is_some() && incoming.annotation == stored.annotation);
    let marks = if marker_applies { incoming } else { stored };
    let claims: Vec<_> = stored.items().iter().map(|item| Claim::of(marks, item, Standing::Held)).collect();
    let field_is_lost = incoming.annotation.is_none() && incoming.load_balancer_ip.is_none();
    Draft {
        users_annotation: (pinned || stored.owns_annotation()) && !claims.iter().any(|claim| claim.assigned),
        claims,
        typed: stored.annotation.clone(),
        load_balancer_ip: if field_is_lost { stored } else { incoming }.load_balancer_ip.clone(),
        ..Draft::default()
    }
}

/// Takes over the addresses that another allocator left in the status, or failing that asks for new ones.
fn adopt(case: &Case, stored: &Service) -> Draft {
    let leaves = |address| case.incoming.reassign.as_ref().is_some_and(|named| named.contains(address));
    let mut draft = Draft { best_effort: true, ..Draft::default() };
    if stored.status.is_empty() {
        draft.fill = true;
        return draft;
    }
    match case.view.pools() {
        Ok(pools) if stored.status.iter().all(|address| pools.adopts(*address, &stored.key)) => {
            let held = |address: &_| Claim { item: Item::Address(*address), assigned: false, standing: Standing::Held };
            return Draft { claims: stored.status.iter().map(held).collect(), ..Draft::default() };
        }
        Ok(_) if stored.status.iter().any(leaves) => draft.fill = true,
        Ok(_) => draft.warnings.push(Warning::ForeignStatus(stored.status.clone())),
        Err(denial) => draft.warnings.push(Warning::Pending(denial)),
    }
    Draft { left_alone: !draft.fill, ..draft }
}

/// Whether `item` is only a leftover in a manifest that is applied again, and so not a request.
fn is_leftover(incoming: &Service, stored: &Service, item: &Item) -> bool {
    item.address().is_some_and(|address| {
        let to_leave = incoming.reassign.as_ref().is_some_and(|named| named.contains(&address));
        (incoming.was_assigned(address) || to_leave) && !stored.items().contains(item)
    })
}

/// The address annotation, if the user changed it.
fn edited_annotation(incoming: &Service, stored: &Service) -> Result<Option<AddressList>, Denial> {
    let Some(list) = incoming.annotation.as_ref().filter(|_| incoming.annotation != stored.annotation) else {
        return Ok(None);
    };
    within_limit(list.items.len())?;
    let exported = incoming.marker != stored.marker;
    let is_request = |item: &Item| {
        let marked = exported && item.address().is_some_and(|address| incoming.was_assigned(address));
        !marked && !is_leftover(incoming, stored, item)
    };
    let asks_for_nothing = list.items.iter().all(|item| !is_request(item) || stored.items().contains(item));
    // Without leftovers, even a list of addresses that it has is an edit: reordered, cut short or spelt anew.
    let is_reapplied = asks_for_nothing && !list.items.iter().all(is_request);
    Ok((!is_reapplied).then(|| list.clone()))
}

/// The edited annotation wins and becomes the user's.
fn take_annotation(incoming: &Service, stored: &Service, list: AddressList, draft: &mut Draft) -> Result<(), Denial> {
    let field = incoming.load_balancer_ip.as_ref();
    if field != stored.load_balancer_ip.as_ref() {
        agree(&list, field)?;
    }
    let held = std::mem::take(&mut draft.claims);
    for item in &list.items {
        if is_leftover(incoming, stored, item) {
            draft.claims.extend(held.iter().find(|claim| claim.item.family() == item.family()).cloned());
            draft.dropped.push(Claim::of(incoming, item, Standing::Unchecked));
        } else {
            let standing = if stored.items().contains(item) { Standing::Held } else { Standing::Unchecked };
            draft.claims.push(Claim { item: item.clone(), assigned: false, standing });
        }
    }
    draft.users_annotation = !draft.claims.iter().any(|claim| claim.assigned);
    draft.load_balancer_ip = field.filter(|field| list.items.contains(field)).cloned();
    draft.typed = Some(list);
    Ok(())
}

/// An edited `spec.loadBalancerIP` replaces the address of its family.
fn take_field(case: &Case, stored: &Service, draft: &mut Draft) -> Result<(), Denial> {
    let edited = |field: &Item| Some(field) != stored.load_balancer_ip.as_ref() && !stored.items().contains(field);
    let Some(field) = draft.load_balancer_ip.clone().filter(edited) else { return Ok(()) };
    if is_leftover(case.incoming, stored, &field) {
        draft.load_balancer_ip.clone_from(&stored.load_balancer_ip);
        return Ok(());
    }
    let same_family = |claim: &Claim| claim.item.family().zip(field.family()).is_none_or(|(own, new)| own == new);
    let was_field = |claim: &Claim| Some(&claim.item) == stored.load_balancer_ip.as_ref() && same_family(claim);
    let place = draft.claims.iter().position(was_field).or_else(|| draft.claims.iter().position(same_family));
    let claim = Claim { item: field.clone(), assigned: false, standing: Standing::Unchecked };
    match (&stored.annotation, place) {
        (Some(list), _) if draft.users_annotation => return Err(disagreement(list, &field)),
        (_, Some(place)) => draft.claims[place] = claim,
        (_, None) if families::policy(case) != FamilyPolicy::SingleStack => draft.claims.push(claim),
        (Some(list), None) => return Err(disagreement(list, &field)),
        (None, None) => draft.claims = vec![claim],
    }
    Ok(())
}

/// Going dual stack adds the other family, and going back drops it.
fn follow_family_policy(case: &Case, stored: &Service, draft: &mut Draft) -> Result<(), Denial> {
    let (before, now) = (stored.family_policy.unwrap_or(FamilyPolicy::SingleStack), families::policy(case));
    if now == before || draft.users_annotation || draft.claims.is_empty() {
        return Ok(());
    }
    if now == FamilyPolicy::SingleStack {
        let second = Some(families::primary(case)?.other());
        let requested = draft.load_balancer_ip.clone();
        let is_request = |claim: &Claim| !claim.assigned && Some(&claim.item) == requested.as_ref();
        draft.fill |= draft.drop_claims(|claim| claim.item.family() == second && !is_request(claim));
    } else {
        draft.fill |= now > before;
    }
    Ok(())
}

/// Naming another pool moves the assigned addresses that are not in it.
fn follow_pool(case: &Case, stored: &Service, draft: &mut Draft) -> Result<(), Denial> {
    if case.incoming.pool == stored.pool || draft.claims.is_empty() {
        return Ok(());
    }
    let Some(pool) = case.named_pool()? else { return Ok(()) };
    let outside = |claim: &Claim| {
        claim.item.address().filter(|address| claim.standing == Standing::Held && !pool.contains(*address))
    };
    if draft.drop_claims(|claim| claim.assigned && outside(claim).is_some()) {
        draft.reopen();
    }
    match draft.claims.iter().find_map(outside) {
        Some(address) => Err(Denial::NotInNamedPool { address, pool: pool.name.clone() }),
        None => Ok(()),
    }
}
