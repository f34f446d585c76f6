//! A create of a name that exists. Controllers send those, and count on AlreadyExists, which only the API server can say.

use std::collections::BTreeSet;

use crate::admit::common::{Context, Decision};
use crate::model::{Denial, Item, Service, Warning};

/// Lets a create through that vipam would refuse, if the API server is going to refuse it for its name.
///
/// The existing Service may be deleted before that, so the request keeps no address which that Service lacks.
pub(crate) fn in_place_of(denial: Denial, context: &Context) -> Result<Decision, Denial> {
    let incoming = context.incoming;
    // The audit scanner's replays have a uid, and never reach the API server.
    let is_create = context.edit.is_create && incoming.uid.is_none() && !incoming.key.name.is_empty();
    if !is_create || denial.is_invalid_request() || !denial.is_conflict() {
        return Err(denial);
    }
    let Some(existing) = context.view.current_service(&incoming.key) else { return Err(denial) };

    let is_alike =
        context.view.settings.serves(&existing) && !incoming.changes_sharing_terms(&existing, context.peers());
    let held: BTreeSet<_> = existing.addresses().filter(|_| is_alike).collect();
    let is_held = |item: &Item| item.address().is_some_and(|address| held.contains(&address));
    let service = Service {
        annotation: incoming.annotation.clone().filter(|list| list.items.iter().all(is_held)),
        load_balancer_ip: incoming.load_balancer_ip.clone().filter(is_held),
        external_ips: incoming.external_ips.iter().copied().filter(|entry| held.contains(entry)).collect(),
        ..incoming.clone()
    };
    Ok(Decision { service: Some(service), warnings: vec![Warning::NameTaken(denial)], ..Decision::default() })
}
