//! What an update wants. An address never changes unless the update asks for it.

use super::wishes::{Completion, Intent, Wish, disagreement, require_agreement, within_limit};
use super::{create, peer};
use crate::admit::allotment::Origin;
use crate::admit::context::Context;
use crate::admit::families;
use crate::admit::named_pool::NamedPool;
use crate::model::address::{AddressList, Item};
use crate::model::denial::Denial;
use crate::model::service::{FamilyPolicy, Service};
use crate::model::warning::Warning;

pub(crate) fn intent(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    if stored.items().is_empty() {
        return without_address(context, stored);
    }
    let mut intent = as_stored(context, stored);
    match edited_annotation(context, stored)? {
        Some(list) => follow_annotation(context.incoming, stored, list, &mut intent)?,
        None => follow_field(context, stored, &mut intent)?,
    }
    peer::follow_addresses(context, &mut intent)?;
    follow_other_fields(context, stored, intent)
}

/// The stored Service has neither the annotation nor the field.
fn without_address(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    let incoming = context.incoming;
    // Beside a live status address, an exported manifest asks for nothing.
    let is_request = |item: &Item| stored.status.is_empty() || !is_leftover(incoming, stored, item);
    if !incoming.items().iter().chain(&incoming.load_balancer_ip).any(is_request) {
        if stored.is_pending() {
            return retry(context, stored);
        }
        let mut intent = adopt(context, stored);
        peer::follow_addresses(context, &mut intent)?;
        return follow_other_fields(context, stored, intent);
    }

    let mut intent = create::intent(context)?;
    for wish in &mut intent.wishes {
        if let Some(address) = wish.item.address().filter(|address| stored.status.contains(address)) {
            wish.is_held = context.view.pools()?.adopts(address, &stored.key);
        }
    }
    if stored.status.is_empty() && intent.wishes.iter().all(|wish| wish.origin == Origin::Assigned) {
        intent.completion = Completion::FillIfPossible;
    }
    Ok(intent)
}

/// A pending Service asks for what it would ask for as a new one. That can get the update denied only if it is new.
fn retry(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    if !context.peer().new_addresses(&stored.peer).is_empty() {
        return create::intent(context);
    }
    Ok(match create::intent(context) {
        Ok(intent) => Intent { completion: Completion::FillIfPossible, ..intent },
        Err(denial) => left_alone(Warning::Pending(denial)),
    })
}

fn left_alone(warning: Warning) -> Intent {
    Intent { completion: Completion::LeaveAlone, warnings: vec![warning], ..Intent::default() }
}

/// Takes over the addresses that another allocator left in the status.
fn adopt(context: &Context, stored: &Service) -> Intent {
    let pools = match context.view.pools() {
        Ok(pools) => pools,
        Err(denial) => return left_alone(Warning::Pending(denial)),
    };
    if stored.status.iter().all(|address| pools.adopts(*address, &stored.key)) {
        let wishes = stored.status.iter().map(|address| Wish::held(Item::Address(*address), Origin::Copied));
        return Intent { wishes: wishes.collect(), ..Intent::default() };
    }
    if context.incoming.reassign.iter().flatten().any(|address| stored.status.contains(address)) {
        return Intent { completion: Completion::FillIfPossible, ..Intent::default() };
    }
    left_alone(Warning::ForeignStatus(stored.status.clone()))
}

/// The intent of an update that asks for nothing: what a replace dropped is back, and a legacy Service is migrated.
fn as_stored(context: &Context, stored: &Service) -> Intent {
    let incoming = context.incoming;
    // `vipam.io/assigned` is the user's to edit, but says nothing about an address that the update does not list.
    let edits_assigned = incoming.assigned.is_some() && incoming.annotation == stored.annotation;
    let source_of_assigned = if edits_assigned { incoming } else { stored };
    let origin = |item: &Item| {
        if incoming.is_pinned() {
            Origin::Typed
        } else if source_of_assigned.has_assigned(item) {
            Origin::Assigned
        } else if stored.annotation.is_none() || context.ours_on_stored.addresses.contains(item) {
            Origin::Copied
        } else {
            Origin::Typed
        }
    };
    let wishes: Vec<_> = stored.items().iter().map(|item| Wish::held(item.clone(), origin(item))).collect();
    let has_lost_both = incoming.annotation.is_none() && incoming.load_balancer_ip.is_none();
    Intent {
        completion: Completion::of(&wishes, Completion::Nothing),
        wishes,
        annotation: stored.annotation.clone(),
        field: if has_lost_both { stored } else { incoming }.load_balancer_ip.clone(),
        ..Intent::default()
    }
}

/// Whether `item` is only a leftover in a manifest that is applied again: it was once assigned, or is to be left.
fn is_leftover(incoming: &Service, stored: &Service, item: &Item) -> bool {
    let is_to_be_left = incoming.reassign.iter().flatten().any(|address| item.address() == Some(*address));
    (incoming.has_assigned(item) || is_to_be_left) && !stored.items().contains(item)
}

/// The address annotation, if the user changed it.
fn edited_annotation<'a>(context: &Context<'a>, stored: &Service) -> Result<Option<&'a AddressList>, Denial> {
    let incoming = context.incoming;
    let Some(list) = &incoming.annotation else { return Ok(None) };
    // An export has vipam's copy of what a peer's annotation said then, and it is that annotation which counts.
    let is_copy = !context.peer().addresses.is_empty() && context.ours_on_incoming.addresses == list.items;
    if incoming.annotation == stored.annotation || is_copy {
        return Ok(None);
    }
    within_limit(list.items.len())?;
    let comes_from_export = |item: &Item| {
        is_leftover(incoming, stored, item) || (incoming.assigned != stored.assigned && incoming.has_assigned(item))
    };
    // Without items from an export, even a list of addresses that it has is an edit: reordered, cut short or spelt anew.
    let is_old_export = list.items.iter().any(comes_from_export)
        && list.items.iter().all(|item| comes_from_export(item) || stored.items().contains(item));
    Ok(if is_old_export { None } else { Some(list) })
}

/// The edited annotation wins and becomes the user's.
fn follow_annotation(
    incoming: &Service,
    stored: &Service,
    list: &AddressList,
    intent: &mut Intent,
) -> Result<(), Denial> {
    let field = incoming.load_balancer_ip.as_ref();
    if field != stored.load_balancer_ip.as_ref() {
        require_agreement(list, field)?;
    }
    let held = std::mem::take(&mut intent.wishes);
    for item in &list.items {
        if is_leftover(incoming, stored, item) {
            intent.wishes.extend(held.iter().find(|wish| wish.item.family() == item.family()).cloned());
            intent.given_up.push(Wish::new(item.clone(), Origin::Assigned));
        } else {
            let is_held = stored.items().contains(item);
            intent.wishes.push(Wish { item: item.clone(), origin: Origin::Typed, is_held });
        }
    }
    intent.completion = Completion::of(&intent.wishes, Completion::Nothing);
    intent.field = field.filter(|field| list.items.contains(field)).cloned();
    intent.annotation = Some(list.clone());
    Ok(())
}

/// An edited `spec.loadBalancerIP` replaces the address of its family.
fn follow_field(context: &Context, stored: &Service, intent: &mut Intent) -> Result<(), Denial> {
    let Some(field) = intent.field.clone() else { return Ok(()) };
    if intent.field == stored.load_balancer_ip || stored.items().contains(&field) {
        return Ok(());
    }
    if is_leftover(context.incoming, stored, &field) {
        intent.field.clone_from(&stored.load_balancer_ip);
        return Ok(());
    }
    let is_same_family = |wish: &Wish| field.family().is_none_or(|family| wish.item.may_be_of(family));
    let was_the_field = |wish: &Wish| Some(&wish.item) == stored.load_balancer_ip.as_ref() && is_same_family(wish);
    let place = intent.wishes.iter().position(was_the_field).or_else(|| intent.wishes.iter().position(is_same_family));
    let wish = Wish::new(field.clone(), Origin::Copied);
    match (&stored.annotation, place) {
        (Some(list), _) if intent.completion == Completion::UsersList => return Err(disagreement(list, &field)),
        (_, Some(place)) => intent.wishes[place] = wish,
        (_, None) if families::policy(context) != FamilyPolicy::SingleStack => intent.wishes.push(wish),
        (Some(list), None) => return Err(disagreement(list, &field)),
        (None, None) => intent.wishes = vec![wish],
    }
    Ok(())
}

fn follow_other_fields(context: &Context, stored: &Service, mut intent: Intent) -> Result<Intent, Denial> {
    follow_family_policy(context, stored, &mut intent)?;
    intent.reassign(context.incoming);
    follow_pool(context, &mut intent)?;
    Ok(intent)
}

/// Going dual stack adds the other family, and going back drops it.
fn follow_family_policy(context: &Context, stored: &Service, intent: &mut Intent) -> Result<(), Denial> {
    let before = stored.family_policy.unwrap_or(FamilyPolicy::SingleStack);
    let now = families::policy(context);
    if intent.completion == Completion::UsersList || intent.wishes.is_empty() {
        return Ok(());
    }
    if now > before {
        intent.completion = intent.completion.reopened();
    } else if now < before && now == FamilyPolicy::SingleStack {
        let second = families::primary(context)?.other();
        let field = intent.field.clone();
        let is_asked_for = |wish: &Wish| match wish.origin {
            Origin::Typed => true,
            Origin::Copied => Some(&wish.item) == field.as_ref(),
            Origin::Assigned => false,
        };
        if intent.give_up(|wish| wish.item.family() == Some(second) && !is_asked_for(wish)) {
            intent.completion = intent.completion.reopened();
        }
    }
    Ok(())
}

/// Naming another pool moves the assigned addresses that are not in it.
fn follow_pool(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let is_overruled = context.incoming.pool.is_none() && intent.completion == Completion::UsersList;
    if !NamedPool::is_changed(context) || is_overruled || intent.wishes.is_empty() {
        return Ok(());
    }
    let Some(named) = NamedPool::of(context)? else { return Ok(()) };
    let held_outside =
        |wish: &Wish| wish.item.address().filter(|address| wish.is_held && !named.pool.contains(*address));
    if intent.give_up(|wish| wish.origin == Origin::Assigned && held_outside(wish).is_some()) {
        intent.completion = intent.completion.reopened();
    }
    match intent.wishes.iter().find_map(held_outside) {
        Some(address) => Err(named.lacks(address)),
        None => Ok(()),
    }
}
