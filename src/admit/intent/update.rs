//! What an update wants. An address never changes unless the update asks for it.

use super::wishes::{Fill, Intent, Keeper, Wish, within_limit};
use super::{create, naming};
use crate::admit::allotment::Origin;
use crate::admit::context::Context;
use crate::admit::edit::Field;
use crate::admit::families;
use crate::admit::named_pool::NamedPool;
use crate::model::address::{AddressList, Item};
use crate::model::denial::Denial;
use crate::model::service::{FamilyPolicy, Service};
use crate::model::warning::Warning;

pub(crate) fn intent(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    let edit = context.edit;
    let is_request = |item: &Item| stored.status.is_empty() || !edit.is_leftover(item);
    let names_address = context.incoming.items().iter().chain(&context.incoming.load_balancer_ip).any(is_request);

    let mut intent = match &edit.annotation {
        _ if stored.items().is_empty() && names_address => return first_address(context, stored),
        _ if stored.is_pending() => return retry(context, stored),
        _ if stored.items().is_empty() => adopt(context, stored),
        Field::Set(list) => as_typed(context, stored, list)?,
        _ => as_stored(context, stored),
    };
    naming::follow(context, &mut intent)?;
    follow_family_policy(context, stored, &mut intent)?;
    intent.reassign(context.incoming);
    follow_pool(context, stored, &mut intent)?;
    Ok(intent)
}

/// The request names an address for a Service that has at most a status.
fn first_address(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    let mut intent = create::intent(context)?;
    for wish in &mut intent.wishes {
        if let Some(address) = wish.item.address().filter(|address| stored.status.contains(address)) {
            wish.is_held = context.view.pools()?.adopts(address, &stored.key);
        }
    }
    if stored.status.is_empty() && intent.wishes.iter().all(|wish| wish.origin == Origin::Assigned) {
        intent.fill = Fill::IfPossible;
    }
    Ok(intent)
}

/// A pending Service asks for what it would ask for as a new one. That can get the update denied only if it is new.
fn retry(context: &Context, stored: &Service) -> Result<Intent, Denial> {
    if !context.peer().new_addresses(&stored.peer).is_empty() {
        return create::intent(context);
    }
    Ok(match create::intent(context) {
        Ok(intent) => Intent { fill: Fill::IfPossible, ..intent },
        Err(denial) => left_alone(Warning::Pending(denial)),
    })
}

fn left_alone(warning: Warning) -> Intent {
    Intent { keeper: Keeper::OtherAllocator, warnings: vec![warning], ..Intent::default() }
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
        return Intent { fill: Fill::IfPossible, ..Intent::default() };
    }
    left_alone(Warning::ForeignStatus(stored.status.clone()))
}

/// What the Service has: what a replace dropped is back, and a legacy Service is migrated.
fn as_stored(context: &Context, stored: &Service) -> Intent {
    let wishes = stored.items().iter().map(|item| Wish::held(item.clone(), context.edit.origin(item)));
    Intent { wishes: wishes.collect(), annotation: stored.annotation.clone(), ..Intent::default() }
}

/// The edited annotation, which becomes the user's. A leftover in it stands for the stored address of its family.
fn as_typed(context: &Context, stored: &Service, list: &AddressList) -> Result<Intent, Denial> {
    within_limit(list.items.len())?;
    let held = as_stored(context, stored).wishes;
    let mut intent = Intent { annotation: Some(list.clone()), ..Intent::default() };
    for item in &list.items {
        if context.edit.is_leftover(item) {
            intent.wishes.extend(held.iter().find(|wish| wish.item.family() == item.family()).cloned());
            intent.given_up.push(Wish::new(item.clone(), Origin::Assigned));
        } else {
            intent.wishes.push(Wish { is_held: stored.has_item(item), ..Wish::new(item.clone(), Origin::Typed) });
        }
    }
    Ok(intent)
}

/// Going dual stack adds the other family, and going back drops it.
fn follow_family_policy(context: &Context, stored: &Service, intent: &mut Intent) -> Result<(), Denial> {
    let before = stored.family_policy.unwrap_or(FamilyPolicy::SingleStack);
    let now = families::policy(context);
    if intent.keeper == Keeper::User || intent.wishes.is_empty() {
        return Ok(());
    }
    if now > before {
        intent.complete();
    } else if now < before && now == FamilyPolicy::SingleStack {
        let second = families::primary(context)?.other();
        intent.give_up(|wish| wish.item.family() == Some(second) && !wish.is_named);
    }
    Ok(())
}

/// Naming another pool moves the addresses that are not in it, unless the manifest names them too.
fn follow_pool(context: &Context, stored: &Service, intent: &mut Intent) -> Result<(), Denial> {
    let is_overruled = context.incoming.pool.is_none() && context.edit.annotation.users().is_some();
    if !context.edit.names_another_pool() || is_overruled {
        return Ok(());
    }
    let Some(named) = NamedPool::of(context)? else { return Ok(()) };
    if intent.keeper == Keeper::OtherAllocator {
        intent.take_over();
    }
    let is_inside = |wish: &Wish| wish.item.address().is_some_and(|address| named.pool.contains(address));
    intent.give_up(|wish| !wish.is_named && !is_inside(wish));
    // Should a request be refused, the Service does not fall back on these either.
    let left: Vec<_> = as_stored(context, stored)
        .wishes
        .into_iter()
        .filter(|wish| !is_inside(wish) && !intent.has(&wish.item))
        .collect();
    intent.given_up.extend(left);
    for wish in intent.wishes.iter_mut().filter(|wish| wish.is_held) {
        match wish.item.address() {
            Some(address) if !is_inside(wish) => return Err(named.lacks(address)),
            // Each pool's DHCP placeholder stands for another network.
            Some(address) if address.is_unspecified() => wish.is_held = false,
            _ => {}
        }
    }
    Ok(())
}
