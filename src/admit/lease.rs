//! Makes the holders of one address elect one node to announce it.

use std::net::IpAddr;

use super::case::Case;
use super::draft::Draft;
use crate::Service;
use crate::address::number;
use crate::denial::Denial;
use crate::sharing::qualified_lease;
use crate::warning::Warning;

/// Where the lease of a key that spans namespaces lives, since no partner can tell which of them came first.
const COMMON_NAMESPACE: &str = "kube-system";

/// The value for `kube-vip.io/leaseName`.
pub(super) fn for_service(case: &Case, draft: &mut Draft) -> Result<Option<String>, Denial> {
    let service = case.incoming;
    let mut lease = service.lease.clone().or_else(|| case.replaced().filter(|_| !service.local_traffic)?.lease.clone());
    if case.stored.is_some_and(|stored| draft.moves(stored) && lease == stored.lease && is_ours(stored)) {
        lease = None;
    }
    let is_newcomer = draft.grants().any(|grant| !grant.address.is_unspecified());
    let edited = case.stored.is_some_and(|stored| lease != stored.lease || service.changes_sharing_terms(stored));
    if !is_newcomer && !edited {
        return Ok(lease);
    }

    let sharers = match sharers(case, draft) {
        Err(_) if !is_newcomer => Vec::new(), // Only a warning depends on them.
        sharers => sharers?,
    };
    if lease.is_none() && is_newcomer && !service.local_traffic {
        lease = match sharers.first() {
            Some(holder) => Some(inherited(service, holder)),
            None => service.consent.key.as_ref().and(draft.addresses().min()).map(|address| derived(service, address)),
        };
    }

    let own = qualified_lease(service, lease.as_deref());
    let leases = sharers.iter().map(|holder| (holder, qualified_lease(holder, holder.lease.as_deref())));
    let differing = leases.into_iter().find(|(_, theirs)| *theirs != own);
    draft
        .warnings
        .extend(differing.map(|(holder, lease)| Warning::LeasesDiffer { partner: holder.key.clone(), lease }));
    draft.warnings.extend((service.local_traffic && lease.is_some()).then_some(Warning::LeaseWithLocalTraffic));
    Ok(lease)
}

fn sharers<'a>(case: &Case<'a>, draft: &Draft) -> Result<Vec<&'a Service>, Denial> {
    let mut sharers = Vec::new();
    for address in draft.addresses() {
        sharers.extend(case.other_holders(address)?.into_iter().filter(|holder| case.view.settings.serves(holder)));
    }
    Ok(sharers)
}

fn inherited(service: &Service, holder: &Service) -> String {
    match &holder.lease {
        Some(lease) if service.key.namespace == holder.key.namespace => lease.clone(),
        None if service.key.namespace == holder.key.namespace => format!("kubevip-{}", holder.key.name),
        lease => qualified_lease(holder, lease.as_deref()),
    }
}

/// A name that simultaneous partners all arrive at.
fn derived(service: &Service, address: IpAddr) -> String {
    let name = derived_name(address);
    if service.consent.namespaces.is_none() { name } else { format!("{COMMON_NAMESPACE}/{name}") }
}

fn derived_name(address: IpAddr) -> String {
    match address {
        IpAddr::V4(_) => format!("vipam-{}", address.to_string().replace('.', "-")),
        IpAddr::V6(_) => format!("vipam-{:032x}", number(address)),
    }
}

/// Whether the stored lease has a form that vipam writes: derived from its address, or another Service's default.
pub(super) fn is_ours(stored: &Service) -> bool {
    let name = stored.lease.as_deref().and_then(|lease| lease.rsplit('/').next());
    name.is_some_and(|name| {
        name.starts_with("kubevip-") || stored.addresses().any(|address| name == derived_name(address))
    })
}
