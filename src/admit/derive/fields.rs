//! The fields that carry the addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::outcome::Outcome;
use crate::admit::allotment::{Origin, concrete_addresses};
use crate::admit::context::Context;
use crate::admit::intent::Completion;
use crate::model::address::{AddressList, Item};
use crate::model::labels::Labels;
use crate::model::names;
use crate::model::ownership::Author;
use crate::model::service::Service;
use crate::model::verdict::Reason;

/// Text that already says the right thing is left as typed, so that GitOps sees no drift.
pub(crate) fn annotation(context: &Context, outcome: &Outcome) -> Option<AddressList> {
    let items: Vec<Item> = outcome.allotments.iter().map(|allotment| allotment.item.clone()).collect();
    let stored = context.stored.and_then(|stored| stored.annotation.as_ref());
    if let Some(list) = outcome.intent.annotation.iter().chain(stored).find(|list| list.items == items) {
        return Some(list.clone());
    }
    // kube-vip would take a malformed legacy field for a hostname if it were copied.
    if items.iter().all(|item| matches!(item, Item::Malformed(_))) {
        return None;
    }
    AddressList::of(items)
}

/// `vipam.io/assigned`
pub(crate) fn assigned(context: &Context, outcome: &Outcome, has_field: bool) -> Option<BTreeSet<IpAddr>> {
    let assigned = outcome.allotments.iter().filter(|allotment| allotment.origin == Origin::Assigned);
    let assigned: BTreeSet<_> = assigned.filter_map(|allotment| allotment.item.address()).collect();
    if !assigned.is_empty() {
        return Some(assigned);
    }
    let is_users =
        !outcome.allotments.is_empty() && outcome.allotments.iter().all(|allotment| allotment.origin == Origin::Typed);
    let was_pinned = context.incoming.is_pinned() || context.stored.is_some_and(Service::is_pinned);
    // Beside `spec.loadBalancerIP`, the user's annotation would otherwise pass for vipam's copy of that field.
    if is_users && (has_field || was_pinned) { Some(assigned) } else { None }
}

pub(crate) fn load_balancer_ip(context: &Context, outcome: &Outcome) -> Option<(Item, Author)> {
    let intent = outcome.intent;
    let mut assigned = outcome.allotments.iter().filter(|allotment| allotment.origin == Origin::Assigned);
    let ours = if context.view.options().write_load_balancer_ip { assigned.next() } else { None };

    let Some(field) = &intent.field else {
        // A field that the user removed stays away until the Service gets a new first address.
        let allotment = ours?;
        let is_new = allotment.grant().is_some_and(|grant| grant.reason != Reason::Restored);
        let is_first = outcome.allotments.first().is_some_and(|first| first.item == allotment.item);
        return if is_new && is_first { Some((allotment.item.clone(), Author::Vipam)) } else { None };
    };
    // A stored field that never agreed with the annotation is not this update's business.
    let was_a_wish = intent.wishes.iter().chain(&intent.given_up).any(|wish| wish.item == *field);
    if outcome.has(field) || !was_a_wish {
        return Some((field.clone(), author_of_field(context, outcome, field)));
    }
    if let Some(stored) = context.stored.and_then(|stored| stored.load_balancer_ip.as_ref())
        && outcome.has(stored)
    {
        return Some((stored.clone(), author_of_field(context, outcome, stored)));
    }
    Some((ours?.item.clone(), Author::Vipam))
}

/// The field becomes the user's together with its address.
fn author_of_field(context: &Context, outcome: &Outcome, field: &Item) -> Author {
    let is_assigned =
        outcome.allotments.iter().any(|allotment| allotment.item == *field && allotment.origin == Origin::Assigned);
    let is_stored = context.stored.is_some_and(|stored| stored.load_balancer_ip.as_ref() == Some(field));
    let written = if is_stored { &context.ours_on_stored } else { &context.ours_on_incoming };
    if is_assigned && written.load_balancer_ip.as_ref() == Some(field) { Author::Vipam } else { Author::User }
}

/// All entries of `spec.externalIPs`, and those among them that are vipam's.
pub(crate) fn external_ips(context: &Context, outcome: &Outcome) -> (Vec<IpAddr>, BTreeSet<IpAddr>) {
    let users = context.kept_external_ips(outcome.allotments);
    let sent = &context.incoming.external_ips;
    // Once the setting is off, vipam adds no entry. But it still removes its own with their addresses.
    let writes = context.view.options().write_external_ips;
    let mut ours: Vec<_> = concrete_addresses(outcome.allotments).collect();
    ours.retain(|address| !users.contains(address) && (writes || sent.contains(address)));

    let mut all: Vec<_> = sent.iter().copied().filter(|entry| users.contains(entry) || ours.contains(entry)).collect();
    all.extend(ours.iter().filter(|address| !sent.contains(address)));
    (all, ours.into_iter().collect())
}

pub(crate) fn labels(context: &Context, outcome: &Outcome) -> Labels {
    let mut labels = context.incoming.labels.clone();
    if outcome.intent.completion != Completion::LeaveAlone {
        labels.insert(names::IMPLEMENTATION.0.into(), names::IMPLEMENTATION.1.into());
        labels.remove(names::LEGACY_LABEL);
    }
    labels
}
