//! Writes the decision into the Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use super::editor::Editor;
use super::guard::Guards;
use crate::address::{AddressList, Item};
use crate::denial::Denial;
use crate::text::joined;
use crate::warning::Warning;
use crate::{Admission, Reason, Service, names};

/// What is written beside the addresses.
pub(super) struct Extras {
    pub interface: Option<String>,
    pub lease: Option<String>,
    pub guards: Guards,
}

pub(super) fn admission(case: &Case, draft: &Draft, extras: Extras) -> Result<Admission, Denial> {
    let incoming = case.incoming;
    let mut editor = Editor::new(case.object)?;
    let (annotation, field) = (annotation(case, draft), load_balancer_ip(case, draft));

    editor.annotate(names::ADDRESSES, annotation.as_deref());
    editor.annotate(names::ASSIGNED, marker(case, draft, field.is_some()).as_deref());
    editor.annotate(names::REASSIGN, None);
    if field != incoming.load_balancer_ip.as_ref() {
        editor.set_load_balancer_ip(field);
    }
    if extras.interface != incoming.interface {
        editor.annotate(names::INTERFACE, extras.interface.as_deref());
    }
    if extras.lease != incoming.lease {
        editor.annotate(names::LEASE, extras.lease.as_deref());
    }
    if case.view.options().write_external_ips {
        let stale: BTreeSet<_> = stale_external_ips(case, draft).collect();
        editor.edit_external_ips(|address| !stale.contains(&address), draft.addresses());
    }
    if !draft.left_alone {
        editor.label(names::IMPLEMENTATION.0, Some(names::IMPLEMENTATION.1));
        editor.label(names::LEGACY_LABEL, None);
    }
    for (slot, number) in extras.guards.node_ports {
        editor.set_node_port(slot, number);
    }
    editor.set_cluster_ips(&extras.guards.cluster_ips);

    let got = annotation.unwrap_or_else(|| "nothing".into());
    let substitutions = draft.refusals.iter().map(|(wanted, cause)| Warning::Substituted {
        wanted: wanted.to_string(),
        got: got.clone(),
        cause: cause.clone(),
    });
    let warnings = substitutions.chain(draft.warnings.iter().cloned()).map(|warning| warning.to_string()).collect();
    let (grants, external_grants) = (draft.grants().cloned().collect(), draft.external_grants.clone());
    Ok(Admission { object: editor.finish(), warnings, grants, external_grants })
}

/// Text that already says the right thing is left as typed, so that GitOps sees no drift.
fn annotation(case: &Case, draft: &Draft) -> Option<String> {
    let stored = case.stored.and_then(|stored| stored.annotation.as_ref());
    let fits = |list: &&AddressList| list.items.iter().eq(draft.items());
    match draft.typed.iter().chain(stored).find(fits) {
        Some(list) => Some(list.text.clone()),
        // kube-vip would take a malformed legacy field for a hostname if it were copied.
        None if draft.items().all(|item| matches!(item, Item::Malformed(_))) => None,
        None => Some(joined(draft.items(), ",")),
    }
}

fn marker(case: &Case, draft: &Draft, has_field: bool) -> Option<String> {
    let assigned = joined(draft.claims.iter().filter(|claim| claim.assigned).map(|claim| &claim.item), ",");
    // Beside `spec.loadBalancerIP`, an annotation without a marker would pass for vipam's copy of that field.
    let says_so = has_field || case.incoming.is_pinned() || case.stored.is_some_and(Service::is_pinned);
    (!assigned.is_empty() || (draft.users_annotation && says_so)).then_some(assigned)
}

fn load_balancer_ip<'a>(case: &'a Case, draft: &'a Draft) -> Option<&'a Item> {
    let is_kept = |field: &&Item| draft.items().any(|item| item == *field);
    let writes = case.view.options().write_load_balancer_ip;
    let first_assigned = draft.claims.iter().find(|claim| writes && claim.assigned);
    match &draft.load_balancer_ip {
        Some(field) if is_kept(&field) || draft.dropped.iter().all(|claim| claim.item != *field) => Some(field),
        Some(_) => {
            let stored = case.stored.and_then(|stored| stored.load_balancer_ip.as_ref());
            stored.filter(is_kept).or(first_assigned.map(|claim| &claim.item))
        }
        // A field that the user removed stays away until the Service gets a new first address.
        None => first_assigned
            .filter(|claim| Some(&claim.item) == draft.items().next())
            .filter(|claim| claim.grant().is_some_and(|grant| grant.reason != Reason::Restored))
            .map(|claim| &claim.item),
    }
}

/// The `externalIPs` entries that `writeExternalIPs` wrote for addresses which the Service no longer has.
pub(super) fn stale_external_ips(case: &Case, draft: &Draft) -> impl Iterator<Item = IpAddr> + use<> {
    let mut stale = BTreeSet::new();
    if case.view.options().write_external_ips {
        stale.extend(case.stored.into_iter().flat_map(Service::addresses).chain(case.incoming.addresses()));
        draft.addresses().for_each(|address| _ = stale.remove(&address));
    }
    stale.into_iter()
}
