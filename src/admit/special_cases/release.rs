//! A Service that stops being a LoadBalancer must free its address, and one that is being deleted must not be held up.

use crate::admit::common::{Context, Decision};
use crate::model::{AddressList, Item, Warning, names};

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
    let announced = edit.held.status;
    let warnings = (!announced.is_empty()).then(|| Warning::StillAnnounced(announced.to_vec())).into_iter().collect();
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
    let (incoming, edit) = (context.incoming, context.edit);
    let mut service = edit.with_stored_addresses();
    if incoming.has_lease_with_local_traffic() && edit.lease.users().is_none() {
        service.get_or_insert_with(|| incoming.clone()).lease = None;
    }
    let asks_for_others = !incoming.items().is_empty() && incoming.items() != edit.held.items;
    let warnings = asks_for_others.then_some(Warning::Terminating).into_iter().collect();
    Decision { service, warnings, ..Decision::default() }
}
