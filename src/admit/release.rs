//! Services on their way out: of `type: LoadBalancer`, or of the cluster.

use std::collections::BTreeSet;

use super::case::Case;
use super::editor::Editor;
use super::{interface, lease};
use crate::address::Item;
use crate::denial::Denial;
use crate::text::joined;
use crate::warning::Warning;
use crate::{Admission, Service, names};

/// Removes what vipam assigned and wrote. What the user asked for stays, to be checked again on the way back.
pub(super) fn leave(case: &Case, stored: &Service) -> Result<Admission, Denial> {
    let incoming = case.incoming;
    let mut editor = Editor::new(case.object)?;
    let pinned = incoming.is_pinned();
    let assigned = |item: &Item| {
        !pinned && item.address().is_some_and(|address| stored.was_assigned(address) || incoming.was_assigned(address))
    };

    if let Some(list) = &incoming.annotation {
        let requests: Vec<_> = list.items.iter().filter(|item| !assigned(item)).collect();
        let copied = incoming.annotation == stored.annotation && !stored.owns_annotation() && !pinned;
        if requests.is_empty()
            || (copied && requests.iter().all(|item| incoming.load_balancer_ip.as_ref() == Some(item)))
        {
            editor.annotate(names::ADDRESSES, None);
        } else if requests.len() < list.items.len() {
            editor.annotate(names::ADDRESSES, Some(&joined(requests, ",")));
        }
    }
    if incoming.load_balancer_ip.as_ref().is_some_and(assigned) {
        editor.set_load_balancer_ip(None);
    }
    if !pinned {
        editor.annotate(names::ASSIGNED, None);
    }
    if incoming.interface == stored.interface && interface::is_from_pool(case, stored) {
        editor.annotate(names::INTERFACE, None);
    }
    if incoming.lease == stored.lease && lease::is_ours(stored) {
        editor.annotate(names::LEASE, None);
    }
    if case.view.options().write_external_ips {
        let written: BTreeSet<_> = stored.addresses().collect();
        editor.edit_external_ips(|address| !written.contains(&address), []);
    }
    let (label, value) = names::IMPLEMENTATION;
    if incoming.label(label) == Some(value) {
        editor.label(label, None);
    }
    editor.annotate(names::REASSIGN, None);
    Ok(Admission { object: editor.finish(), ..Admission::default() })
}

/// A terminating Service is never denied, so it must not be able to take anything: its addresses stay as stored.
pub(super) fn freeze(case: &Case) -> Result<Admission, Denial> {
    let nothing = Service::default();
    let (incoming, stored) = (case.incoming, case.stored.unwrap_or(&nothing));
    if incoming.has_same_addresses(stored) {
        return Ok(Admission::default());
    }
    let mut editor = Editor::new(case.object)?;
    editor.annotate(names::ADDRESSES, stored.annotation.as_ref().map(|list| list.text.as_str()));
    editor.annotate(names::ASSIGNED, stored.marker.as_ref().map(|marker| joined(marker, ",")).as_deref());
    editor.set_load_balancer_ip(stored.load_balancer_ip.as_ref());
    let known: BTreeSet<_> = case.previous.into_iter().flat_map(|previous| &previous.external_ips).collect();
    editor.edit_external_ips(|address| known.contains(&address), stored.external_ips.iter().copied());

    let asked = !incoming.items().is_empty() && incoming.items() != stored.items();
    let warnings = asked.then(|| Warning::Terminating.to_string());
    Ok(Admission { object: editor.finish(), warnings: warnings.into_iter().collect(), ..Admission::default() })
}
