//! Grants or refuses each address that the request names and the stored Service does not have.

use std::net::IpAddr;

use super::address::{Approach, Candidate, permit};
use super::sharers::key_elsewhere;
use crate::admit::common::{AllocatedAddress, Basis, Context, NamedPool, concrete_addresses, covers};
use crate::admit::edit::Origin;
use crate::admit::intent::{Fill, Intent, ManagedBy, RequestedAddress};
use crate::input::settings::{OnConflict, OutsidePools};
use crate::model::{Denial, Family, FamilyPolicy, Grant, Item, Reason, Warning};

/// The requested addresses that passed.
pub(crate) struct Authorized {
    pub allocated: Vec<AllocatedAddress>,
    /// Those that did not, and are to get substitutes.
    pub refusals: Vec<(Item, Denial)>,
    pub fill: Fill,
    pub warnings: Vec<Warning>,
}

pub(crate) fn requests(context: &Context, intent: &Intent) -> Result<Authorized, Denial> {
    let mut result =
        Authorized { allocated: Vec::new(), refusals: Vec::new(), fill: intent.fill, warnings: Vec::new() };
    for (index, wanted) in intent.addresses.iter().enumerate() {
        let later = &intent.addresses[index + 1..];
        match basis(context, intent, wanted, &result.allocated, later) {
            Ok(basis) => {
                result.allocated.push(AllocatedAddress { item: wanted.item.clone(), origin: wanted.origin, basis })
            }
            Err(denial)
                if is_substituted(context, &denial) || (wanted.origin == Origin::Assigned && denial.is_conflict()) =>
            {
                result.refusals.push((wanted.item.clone(), denial));
                result.fill = result.fill.reopened();
                let kept = kept_instead(context, intent, wanted, &result.allocated, later);
                result.allocated.extend(kept);
            }
            Err(denial) => return Err(denial),
        }
    }
    if context.view.options().outside_pools == OutsidePools::Warn {
        let outside = result.allocated.iter().filter_map(AllocatedAddress::grant).filter(|grant| grant.pool.is_none());
        let concrete = outside.map(|grant| grant.address).filter(|address| !address.is_unspecified());
        result.warnings.extend(concrete.map(Warning::OutsidePools));
    }
    if intent.managed_by == ManagedBy::User && result.refusals.is_empty() {
        require_both_families(context, intent, &result.allocated)?;
    }
    Ok(result)
}

/// `earlier` and `later` stand before and after `wanted` in the annotation.
fn basis(
    context: &Context,
    intent: &Intent,
    wanted: &RequestedAddress,
    earlier: &[AllocatedAddress],
    later: &[RequestedAddress],
) -> Result<Basis, Denial> {
    if wanted.is_held {
        return Ok(Basis::Held);
    }
    let is_in_annotation = intent.annotation.as_ref().is_some_and(|list| list.has(&wanted.item));
    let address = match &wanted.item {
        Item::Address(address) => *address,
        other if !is_in_annotation => return Err(malformed_elsewhere(context, other)),
        Item::Malformed(text) => return Err(Denial::MalformedItem(text.clone())),
        Item::Hostname(name) if context.view.options().outside_pools == OutsidePools::Reject => {
            return Err(Denial::OutsidePools(name.clone()));
        }
        Item::Hostname(_) => return Ok(Basis::Hostname),
    };
    let (approach, reason) = match wanted.origin {
        Origin::Assigned => (Approach::Restore, Reason::Restored),
        Origin::Typed | Origin::Copied => (Approach::Request, Reason::Requested),
    };
    if approach == Approach::Restore
        && let Some((address, partner)) = key_elsewhere(context, address)?
    {
        return Err(Denial::KeyIsElsewhere { address, partner: partner.key.clone() });
    }
    let held_later = later.iter().filter(|wanted| wanted.is_held).filter_map(|wanted| wanted.item.concrete());
    let own: Vec<IpAddr> = concrete_addresses(earlier).chain(held_later).collect();
    // The user's own annotation wins over a peer's.
    let from =
        if wanted.origin == Origin::Typed { NamedPool::in_our_annotation(context)? } else { NamedPool::of(context)? };
    let pool = permit(context, &own, &Candidate { address, approach, from })?;
    Ok(Basis::Granted(Grant { address, pool: pool.map(|pool| pool.name.clone()), reason }))
}

/// The denial of an item that is no address, and that does not come from the address annotation.
fn malformed_elsewhere(context: &Context, item: &Item) -> Denial {
    match context.peer().addresses.iter().find(|value| value.items().contains(item)) {
        Some(value) => Denial::MalformedPeerItem { item: item.to_string(), annotation: value.annotation },
        None => Denial::MalformedField(item.to_string()),
    }
}

/// Whether a request that was refused for this reason gets a substitute, as `onConflict: reassign` has it.
pub(crate) fn is_substituted(context: &Context, denial: &Denial) -> bool {
    context.view.options().on_conflict == OnConflict::Reassign && denial.is_conflict()
}

/// A live Service whose request is refused keeps the addresses that it has, for the families that are left without one.
fn kept_instead(
    context: &Context,
    intent: &Intent,
    refused: &RequestedAddress,
    earlier: &[AllocatedAddress],
    later: &[RequestedAddress],
) -> Vec<AllocatedAddress> {
    let has_no_other = earlier.is_empty() && later.is_empty();
    let takes_any_family = has_no_other || context.edit.families.policy != FamilyPolicy::SingleStack;
    let mut kept = Vec::new();
    for item in context.edit.held.items {
        let Some(address) = item.address() else { continue };
        let family = Family::of(address);
        let is_covered = covers(earlier, family) || later.iter().any(|wanted| wanted.item.may_be_of(family));
        let is_given_up = intent.avoid.contains(&address) || intent.given_up.iter().any(|wanted| wanted.item == *item);
        if (takes_any_family || refused.item.may_be_of(family)) && !is_covered && !is_given_up {
            // The request no longer has it in the annotation, so it is vipam that writes it there.
            let origin = if context.edit.held.is_assigned(item) { Origin::Assigned } else { Origin::Copied };
            kept.push(AllocatedAddress { item: item.clone(), origin, basis: Basis::Held });
        }
    }
    kept
}

/// vipam adds nothing to the user's annotation, so under RequireDualStack that must name both families itself.
fn require_both_families(context: &Context, intent: &Intent, allocated: &[AllocatedAddress]) -> Result<(), Denial> {
    let (edit, required) = (context.edit, FamilyPolicy::RequireDualStack);
    let was_so_before =
        edit.families.policy_before == Some(required) && edit.held.annotation == intent.annotation.as_ref();
    if edit.families.policy != required || was_so_before {
        return Ok(());
    }
    match Family::BOTH.into_iter().find(|family| !covers(allocated, *family)) {
        Some(family) => Err(Denial::FamilyNotNamed(family)),
        None => Ok(()),
    }
}
