//! A Service needs an address of each of its families. This stage assigns one for each family that has none.

mod choose;
pub(super) mod outcome;
mod reserved;

use std::net::IpAddr;

pub(crate) use self::choose::Need;
pub(crate) use self::reserved::reserved;
use super::authorize::Authorized;
use super::common::{AllocatedAddress, Basis, Context, concrete_addresses, covers, families, move_to_end};
use super::edit::Origin;
use super::intent::{Fill, Intent};
use crate::input::settings::WhenFull;
use crate::model::text::joined;
use crate::model::{Denial, Family, FamilyPolicy, Item, Warning};

/// The Service's addresses, complete.
pub(crate) struct Allocation {
    pub allocated: Vec<AllocatedAddress>,
    pub warnings: Vec<Warning>,
}

pub(crate) fn missing_families(
    context: &Context,
    intent: &Intent,
    authorized: Authorized,
) -> Result<Allocation, Denial> {
    let Authorized { allocated, refusals, fill, warnings } = authorized;
    let mut allocation = Allocation { allocated, warnings };
    let lost_some = !intent.given_up.is_empty() || !refusals.is_empty();
    // One address of either family is enough for a single-stack Service, and knowing that saves a lookup.
    let has_enough =
        context.edit.families.policy == FamilyPolicy::SingleStack && !allocation.allocated.is_empty() && !lost_some;
    if fill != Fill::No && !has_enough {
        // Reordering the annotation makes kube-vip rebuild the addresses, so those that are live keep their places.
        let keeps_places = !lost_some && allocation.allocated.iter().any(|each| each.basis == Basis::Held);
        let wanted = families::wanted(context)?;
        let before = allocation.allocated.len();
        add_families(context, intent, &wanted, &mut allocation)?;
        if allocation.allocated.len() > before && !keeps_places {
            move_to_end(&mut allocation.allocated, |each| each.item.family() != wanted.first().copied());
        }
    }

    let got = match &allocation.allocated[..] {
        [] => "nothing".to_owned(),
        allocated => joined(allocated.iter().map(|each| &each.item), ","),
    };
    let substitutions = refusals.into_iter().map(|(wanted, cause)| Warning::Substituted {
        wanted: wanted.to_string(),
        got: got.clone(),
        cause,
    });
    allocation.warnings.splice(0..0, substitutions);
    allocation
        .warnings
        .extend(families::lacking(context, &allocation.allocated).into_iter().map(Warning::FamilyLacking));
    Ok(allocation)
}

fn add_families(
    context: &Context,
    intent: &Intent,
    wanted: &[Family],
    allocation: &mut Allocation,
) -> Result<(), Denial> {
    let has_nothing_to_lose = allocation.allocated.is_empty() && !intent.leaves_live_address(None);
    let mut shortages = Vec::new();
    // IPv4 goes first whatever the primary family, because the IPv6 address is derived from it.
    for family in Family::BOTH {
        if !wanted.contains(&family) || covers(&allocation.allocated, family) {
            continue;
        }
        let is_moving = intent.leaves_live_address(Some(family));
        if !is_moving && let Some(address) = announced(context, intent, family)? {
            allocation.allocated.push(AllocatedAddress {
                item: Item::Address(address),
                origin: Origin::Copied,
                basis: Basis::Held,
            });
            continue;
        }
        let own: Vec<_> = concrete_addresses(&allocation.allocated).collect();
        match (Need { context, family, own: &own, intent }).choose(&mut allocation.warnings) {
            Ok(allocated) => allocation.allocated.extend(allocated),
            // The Service asks for a pool that has only the other family.
            Err(shortage @ Denial::NoPool { .. }) if is_moving && context.edit.names_another_pool() => {
                allocation.warnings.push(Warning::FamilyMissing(shortage.clone()));
                shortages.push(shortage);
            }
            // Otherwise a live address is never traded for none.
            Err(shortage @ (Denial::NoPool { .. } | Denial::Closed { .. } | Denial::Exhausted { .. }))
                if !is_moving =>
            {
                shortages.push(shortage)
            }
            Err(denial) => return Err(denial),
        }
    }

    let (exhausted, without_pool): (Vec<_>, Vec<_>) =
        shortages.into_iter().partition(|shortage| matches!(shortage, Denial::Exhausted { .. }));
    if context.edit.families.policy != FamilyPolicy::RequireDualStack && !allocation.allocated.is_empty() {
        allocation.warnings.extend(exhausted.into_iter().map(Warning::FamilyMissing));
        return Ok(());
    }
    let may_wait = has_nothing_to_lose && context.view.options().when_full == WhenFull::Pending;
    match (exhausted.into_iter().next(), without_pool.into_iter().next()) {
        (Some(shortage), _) if may_wait => {
            allocation.allocated.clear();
            allocation.warnings.push(Warning::Pending(shortage));
            Ok(())
        }
        (Some(shortage), _) | (None, Some(shortage)) => Err(shortage),
        (None, None) => Ok(()),
    }
}

/// An address of `family` that another allocator left in the status. It is live, so it must not be replaced.
fn announced(context: &Context, intent: &Intent, family: Family) -> Result<Option<IpAddr>, Denial> {
    for &address in context.edit.held.status {
        if Family::of(address) == family
            && !intent.avoid.contains(&address)
            && context.view.pools()?.adopts(address, &context.incoming.key)
        {
            return Ok(Some(address));
        }
    }
    Ok(None)
}
