//! Services on their way out: of `type: LoadBalancer`, or of the cluster.

use std::collections::BTreeSet;

use super::context::Context;
use super::decision::Decision;
use crate::model::address::{AddressList, Item};
use crate::model::names;
use crate::model::ownership::Author;
use crate::model::service::Service;
use crate::model::warning::Warning;

/// Removes what vipam wrote. What the user asked for stays, to be checked again on the way back.
pub(crate) fn leave(context: &Context, stored: &Service) -> Decision {
    let mut service = context.incoming.clone();
    if !service.is_pinned() {
        service.load_balancer_ip = users_field(context, stored);
        service.annotation = users_annotation(context, stored, service.load_balancer_ip.as_ref());
        service.assigned = None;
    }
    let users_entries = context.users_external_ips();
    service.external_ips.retain(|entry| users_entries.contains(entry));
    if context.lease().is_none_or(|lease| lease.author == Author::Vipam) {
        service.lease = None;
    }
    if context.interface().is_none_or(|interface| interface.author == Author::Vipam) {
        service.interface = None;
    }
    let (label, value) = names::IMPLEMENTATION;
    if service.label(label) == Some(value) {
        service.labels.remove(label);
    }
    (service.record, service.reassign) = (None, None);
    Decision { service: Some(service), ..Decision::default() }
}

fn users_field(context: &Context, stored: &Service) -> Option<Item> {
    let sent = &context.incoming.load_balancer_ip;
    let written = if *sent == stored.load_balancer_ip { &context.ours_on_stored } else { &context.ours_on_incoming };
    if *sent == written.load_balancer_ip { None } else { sent.clone() }
}

/// The annotation without the items that vipam wrote.
fn users_annotation(context: &Context, stored: &Service, field: Option<&Item>) -> Option<AddressList> {
    let incoming = context.incoming;
    let list = context.incoming.annotation.as_ref()?;
    let is_edited = incoming.annotation != stored.annotation;
    let is_users = |item: &Item| {
        let is_assigned = stored.has_assigned(item) || incoming.has_assigned(item);
        !is_assigned && (is_edited || !context.ours_on_stored.addresses.contains(item))
    };
    if list.items.iter().all(is_users) {
        return Some(list.clone());
    }
    if !list.items.iter().any(is_users) {
        return None;
    }
    // The field must still be among the items on the way back.
    AddressList::of(list.items.iter().filter(|item| is_users(item) || field == Some(item)).cloned().collect())
}

/// A terminating Service is never denied, so it must not be able to take anything: its addresses stay as stored.
pub(crate) fn freeze(context: &Context) -> Decision {
    let nothing = Service::default();
    let incoming = context.incoming;
    let stored = context.stored.unwrap_or(&nothing);
    let loses_lease =
        incoming.has_lease_with_local_traffic() && context.lease().is_none_or(|lease| lease.author == Author::Vipam);
    if incoming.has_same_addresses(stored) && !loses_lease {
        return Decision::default();
    }

    let mut service = Service {
        annotation: stored.annotation.clone(),
        assigned: stored.assigned.clone(),
        record: stored.record.clone(),
        load_balancer_ip: stored.load_balancer_ip.clone(),
        ..incoming.clone()
    };
    let known: BTreeSet<_> =
        context.previous.into_iter().flat_map(|previous| &previous.external_ips).copied().collect();
    service.external_ips.retain(|entry| known.contains(entry));
    service.external_ips.extend(&stored.external_ips);
    if loses_lease {
        service.lease = None;
    }
    let mut warnings = Vec::new();
    if !incoming.items().is_empty() && incoming.items() != stored.items() {
        warnings.push(Warning::Terminating);
    }
    Decision { service: Some(service), warnings, ..Decision::default() }
}
