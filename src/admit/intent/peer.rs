//! Addresses that are asked for in MetalLB's or Cilium's annotation.

use super::wishes::{Completion, Intent, Wish, within_limit};
use crate::admit::allotment::Origin;
use crate::admit::context::Context;
use crate::admit::families;
use crate::model::address::Item;
use crate::model::denial::Denial;
use crate::model::names;
use crate::model::peer::PeerValue;
use crate::model::service::FamilyPolicy;
use crate::model::warning::{PassedOver, Warning};

/// Puts the addresses that a peer's annotation newly asks for in the place of the wishes of their families.
pub(crate) fn follow_addresses(context: &Context, intent: &mut Intent) -> Result<(), Denial> {
    let values = context.new_peer_addresses();
    let is_overruled =
        context.incoming.annotation.is_some() && intent.wishes.iter().any(|wish| wish.origin == Origin::Typed);
    let mut winner = if is_overruled { Some(names::ADDRESSES) } else { None };
    for value in values {
        if let Some(winner) = winner {
            if value.items().iter().any(|item| intent.wishes.iter().all(|wish| wish.item != *item)) {
                intent.warnings.push(passed_over(value, &value.text, PassedOver::Overruled(winner)));
            }
            continue;
        }
        let items = without_leftovers(context, value, intent)?;
        if !items.is_empty() {
            follow_field(context, value, &items, intent)?;
            replace_families(context, items, intent);
            winner = Some(value.annotation);
        }
    }
    Ok(())
}

/// Warns of each new name of a pool that does not exist.
pub(crate) fn unknown_pools(context: &Context) -> Vec<Warning> {
    let is_unknown = |value: &&PeerValue| context.view.pools().is_ok_and(|pools| pools.named(&value.text).is_none());
    let unknown = context.new_peer_pools().into_iter().filter(is_unknown);
    unknown.map(|value| passed_over(value, &value.text, PassedOver::NoSuchPool)).collect()
}

fn passed_over(value: &PeerValue, part: &str, why: PassedOver) -> Warning {
    Warning::PassedOver { annotation: value.annotation, value: part.to_owned(), why }
}

/// A peer gives addresses only from its pools, so one that is in none has been left over from another network.
fn without_leftovers(context: &Context, value: &PeerValue, intent: &mut Intent) -> Result<Vec<Item>, Denial> {
    let pools = context.view.pools()?;
    let mut items = Vec::new();
    within_limit(value.items().len())?;
    for item in value.items() {
        if item.address().is_some_and(|address| pools.containing(address).next().is_none()) {
            intent.warnings.push(passed_over(value, &item.to_string(), PassedOver::InNoPool));
        } else if !items.contains(&item) {
            items.push(item);
        }
    }
    Ok(items)
}

/// A `spec.loadBalancerIP` of a family that `items` name goes if it is vipam's, and must be among them otherwise.
fn follow_field(context: &Context, value: &PeerValue, items: &[Item], intent: &mut Intent) -> Result<(), Denial> {
    let Some(field) = intent.field.as_ref().filter(|field| names_family_of(items, field)) else { return Ok(()) };
    let is_sent = context.incoming.load_balancer_ip.as_ref() == Some(field);
    let mut written = [&context.ours_on_stored, &context.ours_on_incoming].into_iter();
    if !is_sent || written.any(|written| written.load_balancer_ip.as_ref() == Some(field)) {
        intent.field = None;
    } else if !items.contains(field) {
        let field = field.to_string();
        let annotation = value.annotation;
        let list = value.text.clone();
        return Err(Denial::FieldsDisagree { field, annotation, list });
    }
    Ok(())
}

/// The addresses of the other family stay, and so does the order of the families.
fn replace_families(context: &Context, items: Vec<Item>, intent: &mut Intent) {
    let before = std::mem::take(&mut intent.wishes);
    let mut new: Vec<_> = items.iter().map(|item| requested(item, &before)).collect();
    for wish in before {
        if names_family_of(&items, &wish.item) {
            intent.wishes.extend(new.extract_if(.., |each| each.item.family() == wish.item.family()));
        } else if !is_cut(context, &wish) {
            intent.wishes.push(wish);
        }
    }
    intent.wishes.extend(new);
    match intent.completion {
        Completion::UsersList => intent.completion = Completion::Nothing,
        // The status has another allocator's address, and the request asks to leave it.
        Completion::LeaveAlone | Completion::FillIfPossible => {
            intent.completion = Completion::Fill;
            intent.warnings.retain(|warning| !matches!(warning, Warning::ForeignStatus(_)));
        }
        Completion::Nothing | Completion::Fill => {}
    }
}

fn requested(item: &Item, before: &[Wish]) -> Wish {
    let is_held = before.iter().any(|wish| wish.is_held && wish.item == *item);
    Wish { item: item.clone(), origin: Origin::Copied, is_held }
}

/// Whether the annotation named `wish` until now, and the Service has no use for a second family.
fn is_cut(context: &Context, wish: &Wish) -> bool {
    let mut before = context.stored.into_iter().flat_map(|stored| &stored.peer.addresses);
    families::policy(context) == FamilyPolicy::SingleStack
        && wish.origin == Origin::Copied
        && wish.item.family().is_some_and(|family| families::primary(context).is_ok_and(|own| own != family))
        && before.any(|value| value.items().contains(&wish.item))
}

fn names_family_of(items: &[Item], other: &Item) -> bool {
    other.family().is_some() && items.iter().any(|item| item.family() == other.family())
}
