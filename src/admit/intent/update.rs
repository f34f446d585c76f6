//! What an update wants. An address never changes unless the update asks for it.

use super::result::{Fill, Intent, ManagedBy, RequestedAddress, within_limit};
use super::{create, naming};
use crate::admit::common::allocated::Origin;
use crate::admit::common::context::Context;
use crate::admit::common::families;
use crate::admit::common::named_pool::NamedPool;
use crate::admit::edit::Field;
use crate::model::address::{AddressList, Item};
use crate::model::reply::{Denial, Warning};
use crate::model::service::{FamilyPolicy, Service};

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
    for wanted in &mut intent.addresses {
        if let Some(address) = wanted.item.address().filter(|address| stored.status.contains(address)) {
            wanted.is_held = context.view.pools()?.adopts(address, &stored.key);
        }
    }
    if stored.status.is_empty() && intent.addresses.iter().all(|wanted| wanted.origin == Origin::Assigned) {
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
    Intent { managed_by: ManagedBy::OtherAllocator, warnings: vec![warning], ..Intent::default() }
}

/// Takes over the addresses that another allocator left in the status.
fn adopt(context: &Context, stored: &Service) -> Intent {
    let pools = match context.view.pools() {
        Ok(pools) => pools,
        Err(denial) => return left_alone(Warning::Pending(denial)),
    };
    if stored.status.iter().all(|address| pools.adopts(*address, &stored.key)) {
        let requested =
            stored.status.iter().map(|address| RequestedAddress::held(Item::Address(*address), Origin::Copied));
        return Intent { addresses: requested.collect(), ..Intent::default() };
    }
    if context.incoming.reassign.iter().flatten().any(|address| stored.status.contains(address)) {
        return Intent { fill: Fill::IfPossible, ..Intent::default() };
    }
    left_alone(Warning::ForeignStatus(stored.status.clone()))
}

/// What the Service has: what a replace dropped is back, and a legacy Service is migrated.
fn as_stored(context: &Context, stored: &Service) -> Intent {
    let requested = stored.items().iter().map(|item| RequestedAddress::held(item.clone(), context.edit.origin(item)));
    Intent { addresses: requested.collect(), annotation: stored.annotation.clone(), ..Intent::default() }
}

/// The edited annotation, which becomes the user's. A leftover in it stands for the stored address of its family.
fn as_typed(context: &Context, stored: &Service, list: &AddressList) -> Result<Intent, Denial> {
    within_limit(list.items.len())?;
    let held = as_stored(context, stored).addresses;
    let mut intent = Intent { annotation: Some(list.clone()), ..Intent::default() };
    for item in &list.items {
        if context.edit.is_leftover(item) {
            intent.addresses.extend(held.iter().find(|wanted| wanted.item.family() == item.family()).cloned());
            intent.given_up.push(RequestedAddress::new(item.clone(), Origin::Assigned));
        } else {
            intent.addresses.push(RequestedAddress {
                is_held: stored.has_item(item),
                ..RequestedAddress::new(item.clone(), Origin::Typed)
            });
        }
    }
    Ok(intent)
}

/// Going dual stack adds the other family, and going back drops it.
fn follow_family_policy(context: &Context, stored: &Service, intent: &mut Intent) -> Result<(), Denial> {
    let before = stored.family_policy.unwrap_or(FamilyPolicy::SingleStack);
    let now = families::policy(context);
    if intent.managed_by == ManagedBy::User || intent.addresses.is_empty() {
        return Ok(());
    }
    if now > before {
        intent.complete();
    } else if now < before && now == FamilyPolicy::SingleStack {
        let second = families::primary(context)?.other();
        intent.give_up(|wanted| wanted.item.family() == Some(second) && !wanted.is_named);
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
    if intent.managed_by == ManagedBy::OtherAllocator {
        intent.take_over();
    }
    let is_inside =
        |wanted: &RequestedAddress| wanted.item.address().is_some_and(|address| named.pool.contains(address));
    intent.give_up(|wanted| !wanted.is_named && !is_inside(wanted));
    // Should a request be refused, the Service does not fall back on these either.
    let left: Vec<_> = as_stored(context, stored)
        .addresses
        .into_iter()
        .filter(|wanted| !is_inside(wanted) && !intent.has(&wanted.item))
        .collect();
    intent.given_up.extend(left);
    for wanted in intent.addresses.iter_mut().filter(|wanted| wanted.is_held) {
        match wanted.item.address() {
            Some(address) if !is_inside(wanted) => return Err(named.lacks(address)),
            // Each pool's DHCP placeholder stands for another network.
            Some(address) if address.is_unspecified() => wanted.is_held = false,
            _ => {}
        }
    }
    Ok(())
}
