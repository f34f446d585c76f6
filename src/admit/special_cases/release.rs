//! Services on their way out: of `type: LoadBalancer`, or of the cluster.

use std::collections::BTreeSet;

use crate::admit::common::context::Context;
use crate::admit::common::decision::Decision;
use crate::model::address::{AddressList, Item};
use crate::model::reply::Warning;
use crate::model::service::{Service, names};

/// Removes what vipam wrote. What the user asked for stays, to be checked again on the way back.
pub(crate) fn leave(context: &Context) -> Decision {
    let edit = context.edit;
    let mut service = context.incoming.clone();
    if !service.is_pinned() {
        service.load_balancer_ip = edit.load_balancer_ip.users().copied().cloned();
        service.annotation = users_annotation(context, service.load_balancer_ip.as_ref());
        service.assigned = None;
    }
    service.external_ips.retain(|entry| edit.external_ips.users.contains(entry));
    service.lease = edit.lease.users().map(|name| (*name).to_owned());
    service.interface = edit.interface.users().map(|name| (*name).to_owned());
    let (label, value) = names::IMPLEMENTATION;
    if service.label(label) == Some(value) {
        service.labels.remove(label);
    }
    service.record = None;
    service.reassign = None;
    let announced = context.stored.map(|stored| stored.status.clone()).filter(|status| !status.is_empty());
    let warnings = announced.map(Warning::StillAnnounced).into_iter().collect();
    Decision { service: Some(service), warnings, ..Decision::default() }
}

/// The annotation without the items that vipam wrote.
fn users_annotation(context: &Context, field: Option<&Item>) -> Option<AddressList> {
    let sent = context.incoming.annotation.as_ref()?;
    let mut users = context.edit.annotation.users()?.items.clone();
    users.retain(|item| !context.edit.is_leftover(item));
    if users == sent.items {
        return Some(sent.clone());
    }
    // The field must still be among the items on the way back.
    users.extend(field.filter(|field| sent.has(field) && !users.contains(field)).cloned());
    AddressList::of(users)
}

/// A terminating Service is never denied, so it must not be able to take anything: its addresses stay as stored.
pub(crate) fn freeze(context: &Context) -> Decision {
    let nothing = Service::default();
    let incoming = context.incoming;
    let stored = context.stored.unwrap_or(&nothing);
    let loses_lease = incoming.has_lease_with_local_traffic() && context.edit.lease.users().is_none();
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
