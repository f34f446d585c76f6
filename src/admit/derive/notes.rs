//! A request that vipam has overruled leaves no sign on the Service, so a second apply would look like a new edit.
//! These notes let the next request tell.

use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, concrete_addresses};
use crate::admit::edit::{Field, Origin, Traffic};
use crate::model::{AddressList, Item, Notes, PeerValue, Warning};

/// `is_requested` says whether the Service, as it is to be stored, names one of its addresses.
pub(crate) fn notes(context: &Context, outcome: &Outcome, is_requested: bool) -> Notes {
    let edit = context.edit;
    let before = edit.notes();
    let has_copy = outcome.allocated.iter().any(|each| each.origin == Origin::Copied);
    let is_named = outcome.intent.addresses.iter().any(|wanted| wanted.is_named && outcome.has(&wanted.item));
    Notes {
        // The removed value is never forgotten, since a rollback can bring it back at any time.
        removed_field: match (&edit.annotation, &context.incoming.load_balancer_ip) {
            (Field::Set(_), Some(field)) if !outcome.has(field) => Some(field.to_string()),
            _ => before.removed_field.clone(),
        },
        removed_lease: match edit.traffic {
            Traffic::Local | Traffic::ToLocal if context.incoming.lease.is_some() && edit.lease.users().is_none() => {
                context.incoming.lease.clone()
            }
            Traffic::Local | Traffic::ToLocal => before.removed_lease.clone(),
            Traffic::Cluster | Traffic::BackToCluster => None,
        },
        extended: extended(context, outcome),
        overruled: outcome
            .intent
            .overruled
            .iter()
            .copied()
            .filter(|address| !outcome.has(&Item::Address(*address)))
            .collect(),
        overruled_pool: overrules_pool(context, outcome),
        was_requested: has_copy && !is_requested && (is_named || edit.was_requested()),
    }
}

/// A pool that was named all along, and never followed or overruled, asks for nothing.
fn overrules_pool(context: &Context, outcome: &Outcome) -> bool {
    let edit = context.edit;
    let is_elsewhere = |value: &PeerValue| {
        let pool = context.view.pools().ok().and_then(|pools| pools.named(&value.text));
        pool.is_some_and(|pool| concrete_addresses(outcome.allocated).any(|address| !pool.contains(address)))
    };
    let is_noted = edit.notes().overruled_pool && !context.peer().pools.is_empty();
    edit.annotation.users().is_some() && (is_noted || edit.new_peer_pools.iter().copied().any(is_elsewhere))
}

fn extended(context: &Context, outcome: &Outcome) -> Option<String> {
    let earlier = match context.edit.annotation {
        Field::Set(_) | Field::Dropped => None,
        _ => context.edit.notes().extended.as_deref().and_then(AddressList::parse),
    };
    let is_completed = |sent: &&AddressList| added_to(sent, outcome).iter().any(|item| !outcome.intent.has(item));
    let earlier = earlier.as_ref().filter(|list| !added_to(list, outcome).is_empty());
    Some(context.incoming.annotation.as_ref().filter(is_completed).or(earlier)?.text.clone())
}

/// Tells the user of a manifest whose annotation is no longer the whole list.
pub(crate) fn warning(context: &Context, outcome: &Outcome) -> Option<Warning> {
    let sent = context.edit.annotation.users().and(context.incoming.annotation.as_ref())?;
    let added = added_to(sent, outcome);
    if added.is_empty() { None } else { Some(Warning::Extended(added)) }
}

/// What the Service gets beyond `list`, if it gets all of that.
fn added_to(list: &AddressList, outcome: &Outcome) -> Vec<Item> {
    if list.items.len() >= outcome.allocated.len() || !list.items.iter().all(|item| outcome.has(item)) {
        return Vec::new();
    }
    let items = outcome.allocated.iter().map(|each| &each.item);
    items.filter(|item| !list.has(item)).cloned().collect()
}
