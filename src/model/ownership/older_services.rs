//! Services from vipam 0.1 and from kube-vip-cloud-provider have no record of who wrote which value, and those from 0.2
//! have no notes in theirs. They must go on working, so this file infers what is missing.
//!
//! Today's Services also go without a record wherever [`inferred`] is right, so its rules must never change.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::applied::{Applied, Traces};
use super::written::{Conventions, Written};
use crate::model::address::{Item, MAX_PER_SERVICE};
use crate::model::service::{Service, has_generated_form};

/// The best guess, from the shapes of the values.
pub(super) fn inferred(service: &Service, conventions: &dyn Conventions) -> Written {
    let mut written =
        Written { addresses: inferred_items(service), load_balancer_ip: assigned_field(service), ..Written::default() };
    let has_passed_the_policy =
        service.annotation.is_some() && (service.is_labelled() || !assigned_items(service).is_empty());
    if !has_passed_the_policy {
        return written;
    }
    if conventions.writes_external_ips() {
        written.external_ips = mirrored(service);
    }
    written.lease = service.lease.clone().filter(|lease| has_generated_form(lease, service));
    written.interface = service.interface.clone().filter(|name| conventions.gives_interface(service, name));
    written
}

/// Corrects what is taken to be `ours` on the `stored` Service, by the traces that clients left on it and on `incoming`.
pub(crate) fn corrected(mut ours: Written, stored: &Service, incoming: &Service, traces: &Traces) -> Written {
    let applied = &traces.incoming;
    // A manifest that has its own say in the address only carries along the values that it lacks.
    let asks = applied.names_addresses() || applied.has_pool;
    let carries_field = asks && !applied.has_field && incoming.load_balancer_ip == stored.load_balancer_ip;
    if traces.stored.has_providers_field || (carries_field && stored.record.is_none() && stored.assigned.is_none()) {
        ours.load_balancer_ip.clone_from(&stored.load_balancer_ip);
    }
    let carries_annotation = asks && !applied.has_annotation && incoming.annotation == stored.annotation;
    if carries_annotation && (applied.has_field || !stored.is_pinned()) && stored.items().len() <= MAX_PER_SERVICE {
        ours.addresses = stored.items().to_vec();
    }
    ours
}

/// Whether vipam must have removed `spec.loadBalancerIP` from `stored`, since the manifest that was `applied` has it.
pub(crate) fn has_lost_field(stored: &Service, applied: &Applied) -> bool {
    applied.has_any_field && stored.load_balancer_ip.is_none()
}

/// The user's annotation beside `spec.loadBalancerIP` comes with an empty `vipam.io/assigned`. So without that, an
/// annotation that has the field's value is a copy of it.
fn inferred_items(service: &Service) -> Vec<Item> {
    let Some(list) = &service.annotation else { return Vec::new() };
    if service.is_pinned() {
        return Vec::new();
    }
    if service.assigned.is_none() && service.load_balancer_ip.as_ref().is_some_and(|field| list.has(field)) {
        return list.items.clone();
    }
    let is_ours = |item: &&Item| service.has_assigned(item) || service.load_balancer_ip.as_ref() == Some(*item);
    list.items.iter().filter(is_ours).cloned().collect()
}

pub(super) fn assigned_items(service: &Service) -> Vec<Item> {
    let items = service.annotation.iter().flat_map(|list| &list.items);
    items.filter(|item| service.has_assigned(item)).cloned().collect()
}

/// Any other `spec.loadBalancerIP` of vipam's is one that it put back, and comes with a record.
fn assigned_field(service: &Service) -> Option<Item> {
    service.load_balancer_ip.clone().filter(|field| service.has_assigned(field))
}

/// The entries of `spec.externalIPs` that repeat one of the Service's addresses.
pub(super) fn mirrored(service: &Service) -> BTreeSet<IpAddr> {
    let addresses: BTreeSet<_> = service.addresses().collect();
    service.external_ips.iter().copied().filter(|entry| addresses.contains(entry)).collect()
}
