//! The API server takes a whole object back, and any stray change in it is drift. This stage writes only what differs.

mod editor;

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use self::editor::Editor;
use super::common::Decision;
use crate::model::text::joined;
use crate::model::{Admission, Denial, Item, Service, Warning, names};

pub(crate) fn admission(object: &RawValue, incoming: &Service, decision: Decision) -> Result<Admission, Denial> {
    let Decision { service, guards, warnings, grants, external_grants } = decision;
    let found_no_node_port = warnings.iter().any(|warning| matches!(warning, Warning::NoNodePortLeft));
    let warnings = warnings.iter().map(Warning::to_string).collect();
    let Some(service) = service else { return Ok(Admission { warnings, ..Admission::default() }) };

    let mut editor = Editor::new(object)?;
    write_differences(&mut editor, incoming, &service);
    for slot in guards.stale.node_ports {
        editor.set_node_port(slot, None);
    }
    for (slot, number) in guards.node_ports {
        editor.set_node_port(slot, Some(number));
    }
    if guards.stale.cluster_ips || !guards.cluster_ips.is_empty() {
        editor.set_cluster_ips(&guards.cluster_ips);
    }
    Ok(Admission { object: editor.finish(), warnings, grants, external_grants, found_no_node_port })
}

/// Every field that vipam may write.
fn write_differences(editor: &mut Editor, incoming: &Service, service: &Service) {
    // These are always set. A blank address annotation reads as none here, but kube-vip takes it for a hostname.
    editor.annotate(names::ADDRESSES, service.annotation.as_ref().map(|list| list.text.as_str()));
    editor.annotate(names::ASSIGNED, assigned_text(service).as_deref());
    editor.annotate(names::WRITTEN, service.record.as_deref());
    if service.reassign.is_none() {
        editor.annotate(names::REASSIGN, None);
    }
    for key in [names::IMPLEMENTATION.0, names::LEGACY_LABEL] {
        editor.label(key, service.label(key));
    }

    // The remaining fields may be the user's, whose spelling stays.
    if service.load_balancer_ip != incoming.load_balancer_ip {
        editor.set_load_balancer_ip(service.load_balancer_ip.as_ref());
    }
    if service.interface != incoming.interface {
        editor.annotate(names::INTERFACE, service.interface.as_deref());
    }
    if service.lease != incoming.lease {
        editor.annotate(names::LEASE, service.lease.as_deref());
    }
    if service.external_ips != incoming.external_ips {
        let wanted: BTreeSet<_> = service.external_ips.iter().copied().collect();
        editor.edit_external_ips(|address| wanted.contains(&address), service.external_ips.iter().copied());
    }
}

/// In the order of the address annotation.
fn assigned_text(service: &Service) -> Option<String> {
    let assigned = service.assigned.as_ref()?;
    let listed = service.items().iter().filter_map(Item::address).filter(|address| assigned.contains(address));
    Some(joined(listed, ","))
}
