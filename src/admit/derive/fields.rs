//! kube-vip, older tools and vipam itself each read the addresses from another field. This keeps those in step.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{AllocatedAddress, Context, concrete_addresses};
use crate::admit::edit::{Field, Kind, Origin};
use crate::admit::intent::ManagedBy;
use crate::model::{AddressList, Author, Item, Labels, Reason, names};

/// Text that already says the right thing is left as typed, so that GitOps sees no drift.
pub(crate) fn annotation(context: &Context, outcome: &Outcome) -> Option<AddressList> {
    let items: Vec<Item> = outcome.allocated.iter().map(|each| each.item.clone()).collect();
    let stored = context.edit.held.annotation;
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
    let assigned = outcome.allocated.iter().filter(|each| each.origin == Origin::Assigned);
    let assigned: BTreeSet<_> = assigned.filter_map(|each| each.item.address()).collect();
    if !assigned.is_empty() {
        return Some(assigned);
    }
    let is_users = !outcome.allocated.is_empty() && outcome.allocated.iter().all(|each| each.origin == Origin::Typed);
    let was_pinned = context.incoming.is_pinned() || context.edit.held.is_pinned;
    let stays_pinned = match (context.edit.kind, &context.edit.annotation) {
        // The manifest had the annotation, and that was all that the empty value said.
        (Kind::Edit, Field::Dropped) => false,
        _ => was_pinned && (is_users || outcome.keeps_addresses(context)),
    };
    // Beside `spec.loadBalancerIP`, the user's annotation would otherwise pass for vipam's copy of that field.
    if stays_pinned || (is_users && has_field) { Some(assigned) } else { None }
}

pub(crate) fn load_balancer_ip(context: &Context, outcome: &Outcome) -> Option<(Item, Author)> {
    let edit = context.edit;
    let stored = edit.held.load_balancer_ip.filter(|field| outcome.has(field));
    let first = outcome.allocated.first().filter(|first| first.origin == Origin::Assigned);
    // A value in a field that an applier owns would pass for its pin, and its next apply would blank that.
    let first = first.filter(|_| context.view.options().write_load_balancer_ip && !edit.applied().owns_blank_field);
    let is_new = |each: &&AllocatedAddress| each.grant().is_some_and(|grant| grant.reason != Reason::Restored);
    let new_first = first.filter(is_new).map(|first| &first.item);

    let ours = match edit.load_balancer_ip {
        Field::Set(field) | Field::Kept(field) if outcome.has(field) => return Some((field.clone(), Author::User)),
        // One that never agreed with the annotation is not this update's business.
        Field::Kept(field) if !edit.held.has(field) && !matches!(edit.annotation, Field::Set(_)) => {
            return Some((field.clone(), Author::User));
        }
        Field::Carried(field) | Field::Exported(field) if outcome.has(field) => Some(field),
        Field::Dropped if context.incoming.annotation.is_none() => stored.or(new_first),
        Field::Dropped if edit.kind == Kind::Replace => {
            stored.filter(|field| outcome.has_assigned(field)).or(new_first)
        }
        // A field that the user removed stays away until the Service gets a new first address.
        Field::Dropped | Field::Absent => new_first,
        _ => stored.or(first.map(|first| &first.item)),
    };
    Some((ours?.clone(), Author::Vipam))
}

/// All entries of `spec.externalIPs`, and those among them that are vipam's.
pub(crate) fn external_ips(context: &Context, outcome: &Outcome) -> (Vec<IpAddr>, BTreeSet<IpAddr>) {
    let users = &outcome.external.entries;
    let sent = &context.incoming.external_ips;
    // Once the setting is off, vipam adds no entry. But it still removes its own with their addresses.
    let writes = context.view.options().write_external_ips;
    let was_sent: BTreeSet<_> = sent.iter().collect();
    let mut ours: Vec<_> = concrete_addresses(outcome.allocated).collect();
    ours.retain(|address| !users.contains(address) && (writes || was_sent.contains(address)));

    let written: BTreeSet<_> = ours.iter().copied().collect();
    let mut all: Vec<_> =
        sent.iter().copied().filter(|entry| users.contains(entry) || written.contains(entry)).collect();
    all.extend(ours.iter().filter(|address| !was_sent.contains(address)));
    (all, written)
}

pub(crate) fn labels(context: &Context, outcome: &Outcome) -> Labels {
    let mut labels = context.incoming.labels.clone();
    if outcome.intent.managed_by != ManagedBy::OtherAllocator {
        labels.insert(names::IMPLEMENTATION.0.into(), names::IMPLEMENTATION.1.into());
        labels.remove(names::LEGACY_LABEL);
    }
    labels
}
