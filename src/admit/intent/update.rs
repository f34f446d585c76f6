//! What an update wants. An address never changes unless the update asks for it.

use super::result::{Fill, Intent, ManagedBy, RequestedAddress, within_limit};
use super::{create, naming};
use crate::admit::common::{Context, NamedPool, families};
use crate::admit::edit::{Field, Origin};
use crate::model::{AddressList, Denial, FamilyPolicy, Item, Warning};

pub(crate) fn intent(context: &Context) -> Result<Intent, Denial> {
    let edit = context.edit;
    let is_request = |item: &Item| edit.held.status.is_empty() || !edit.is_leftover(item);
    let names_address = context.incoming.items().iter().chain(&context.incoming.load_balancer_ip).any(is_request);

    let mut intent = match edit.held.items {
        [] if names_address => return first_address(context),
        [] if edit.held.status.is_empty() => return retry(context),
        [] => adopt(context),
        _ if let Field::Set(list) = &edit.annotation => as_typed(context, list)?,
        _ => as_stored(context),
    };
    naming::follow(context, &mut intent)?;
    follow_family_policy(context, &mut intent)?;
    intent.reassign(context.incoming);
    follow_pool(context, &mut intent)?;
    Ok(intent)
}

/// The request names an address for a Service that has at most a status.
fn first_address(context: &Context) -> Result<Intent, Denial> {
    let mut intent = create::intent(context)?;
    for each in &mut intent.addresses {
        if let Some(address) = each.item.address().filter(|address| context.edit.held.status.contains(address)) {
            each.is_held = context.view.pools()?.adopts(address, &context.incoming.key);
        }
    }
    if context.edit.held.status.is_empty() && intent.addresses.iter().all(|each| each.origin == Origin::Assigned) {
        intent.fill = Fill::IfPossible;
    }
    Ok(intent)
}

/// A pending Service asks for what it would ask for as a new one. That can get the update denied only if it is new.
fn retry(context: &Context) -> Result<Intent, Denial> {
    if context.edit.adds_peer_addresses() {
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
fn adopt(context: &Context) -> Intent {
    let pools = match context.view.pools() {
        Ok(pools) => pools,
        Err(denial) => return left_alone(Warning::Pending(denial)),
    };
    if context.edit.held.status.iter().all(|address| pools.adopts(*address, &context.incoming.key)) {
        let requested = context
            .edit
            .held
            .status
            .iter()
            .map(|address| RequestedAddress::held(Item::Address(*address), Origin::Copied));
        return Intent { addresses: requested.collect(), ..Intent::default() };
    }
    if context.incoming.reassign.iter().flatten().any(|address| context.edit.held.status.contains(address)) {
        return Intent { fill: Fill::IfPossible, ..Intent::default() };
    }
    left_alone(Warning::ForeignStatus(context.edit.held.status.to_vec()))
}

/// What the Service has: what a replace dropped is back, and a legacy Service is migrated.
fn as_stored(context: &Context) -> Intent {
    let requested =
        context.edit.held.items.iter().map(|item| RequestedAddress::held(item.clone(), context.edit.origin(item)));
    Intent { addresses: requested.collect(), annotation: context.edit.held.annotation.cloned(), ..Intent::default() }
}

/// The edited annotation, which becomes the user's. A leftover in it stands for the stored address of its family.
fn as_typed(context: &Context, list: &AddressList) -> Result<Intent, Denial> {
    within_limit(list.items.len())?;
    let held = as_stored(context).addresses;
    let mut intent = Intent { annotation: Some(list.clone()), ..Intent::default() };
    for item in &list.items {
        if context.edit.is_leftover(item) {
            intent.addresses.extend(held.iter().find(|each| each.item.family() == item.family()).cloned());
            intent.given_up.push(RequestedAddress::new(item.clone(), Origin::Assigned));
        } else {
            intent.addresses.push(RequestedAddress {
                is_held: context.edit.held.has(item),
                ..RequestedAddress::new(item.clone(), Origin::Typed)
            });
        }
    }
    Ok(intent)
}

/// Going dual stack adds the other family, and going back drops it.
fn follow_family_policy(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let before = context.edit.families.policy_before.unwrap_or(FamilyPolicy::SingleStack);
    let now = context.edit.families.policy;
    if intent.managed_by == ManagedBy::User || intent.addresses.is_empty() {
        return Ok(());
    }
    if now > before {
        intent.complete();
    } else if now < before && now == FamilyPolicy::SingleStack {
        let second = families::primary(context)?.other();
        intent.give_up(|each| each.item.family() == Some(second) && !each.is_named);
    }
    Ok(())
}

/// Naming another pool moves the addresses that are not in it, unless the manifest names them too.
fn follow_pool(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let is_overruled = context.incoming.pool.is_none() && context.edit.annotation.users().is_some();
    if !context.edit.names_another_pool() || is_overruled {
        return Ok(());
    }
    let Some(named) = NamedPool::of(context)? else { return Ok(()) };
    if intent.managed_by == ManagedBy::OtherAllocator {
        intent.take_over();
    }
    let is_inside = |each: &RequestedAddress| each.item.address().is_some_and(|address| named.pool.contains(address));
    intent.give_up(|each| !each.is_named && !is_inside(each));
    // Should a request be refused, the Service does not fall back on these either.
    let left: Vec<_> =
        as_stored(context).addresses.into_iter().filter(|each| !is_inside(each) && !intent.has(&each.item)).collect();
    intent.given_up.extend(left);
    for each in intent.addresses.iter_mut().filter(|each| each.is_held) {
        match each.item.address() {
            Some(address) if !is_inside(each) => return Err(named.lacks(address)),
            // Each pool's DHCP placeholder stands for another network.
            Some(address) if address.is_unspecified() => each.is_held = false,
            _ => {}
        }
    }
    Ok(())
}
