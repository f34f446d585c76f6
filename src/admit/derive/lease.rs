//! Makes the holders of one address elect one node to announce it.

use super::outcome::Outcome;
use crate::admit::allotment::concrete_addresses;
use crate::admit::context::Context;
use crate::model::denial::Denial;
use crate::model::lease::{default_lease, elect_apart, lease_of_address, qualified_lease};
use crate::model::ownership::Author;
use crate::model::service::{Consent, Service};
use crate::model::warning::Warning;

/// Where the lease of a key that spans namespaces lives, since no partner can tell which of them came first.
const COMMON_NAMESPACE: &str = "kube-system";

/// The value for `kube-vip.io/leaseName`.
pub(crate) fn name(context: &Context, outcome: &Outcome) -> Result<Option<(String, Author)>, Denial> {
    let service = context.incoming;
    let before = context.lease();
    let as_before = before.map(|before| (before.value.to_owned(), before.author));
    let is_users = before.is_some_and(|before| before.author == Author::User);
    // kube-vip refuses a lease name beside Local traffic, so vipam neither writes one nor brings one back. The user's
    // own has got past `authorize::lease_name` only if it was stored like that.
    if service.local_traffic {
        let is_sent = service.lease.as_deref() == before.map(|before| before.value);
        return Ok(if is_users && is_sent { as_before } else { None });
    }
    if is_users {
        return Ok(as_before);
    }
    // The same addresses and traffic policy give the same name, and one that was patched away stays away.
    let returns_to_cluster = context.stored.is_some_and(|stored| stored.local_traffic);
    let keeps_addresses = context.stored.is_some_and(|stored| outcome.is_unchanged_from(stored));
    // Sharers that another allocator served have never been given one.
    let comes_over =
        context.consent().key.is_some() && context.stored.is_some_and(|stored| stored.annotation.is_none());
    if keeps_addresses && !returns_to_cluster && !comes_over {
        return Ok(as_before);
    }

    let sharers = match served_sharers(context, outcome) {
        Ok(sharers) => sharers,
        // Giving an address up must not fail for a list that it does not need.
        Err(_) if outcome.new_addresses().next().is_none() => return Ok(as_before),
        Err(denial) => return Err(denial),
    };
    let name = match sharers.first() {
        // The others may be coming back in the same instant, so all pick the same one of them.
        Some(holder) if returns_to_cluster && holder.local_traffic && service.key < holder.key => None,
        Some(holder) => shared_with(service, holder),
        // In a restore, its partners may be on their way with the same name.
        None if before.is_some() && outcome.keeps_all_of(context.stored.unwrap_or(service)) => return Ok(as_before),
        None if comes_over && outcome.new_addresses().next().is_none() => None,
        None => of_key(context.consent(), outcome),
    };
    Ok(name.map(|name| (name, Author::Vipam)))
}

/// `service` is as it is to be stored.
pub(crate) fn warnings(context: &Context, outcome: &Outcome, service: &Service) -> Vec<Warning> {
    if service.has_lease_with_local_traffic() {
        return vec![Warning::LeaseWithLocalTraffic];
    }
    let is_newcomer = outcome.grants().any(|grant| !grant.address.is_unspecified());
    let edits_lease = context.stored.is_some_and(|stored| !service.local_traffic && service.lease != stored.lease);
    let edits_terms = context.stored.is_some_and(|stored| service.changes_sharing_terms(stored, context.peers()));
    if !is_newcomer && !edits_lease && !edits_terms {
        return Vec::new();
    }
    let sharers = served_sharers(context, outcome).unwrap_or_default();
    let Some(holder) = sharers.into_iter().find(|holder| elect_apart(service, holder)) else { return Vec::new() };
    let partner = holder.key.clone();
    if service.local_traffic || holder.local_traffic {
        return vec![Warning::TrafficPoliciesDiffer { partner }];
    }
    vec![Warning::LeasesDiffer { partner, lease: qualified_lease(holder, holder.lease.as_deref()) }]
}

/// Those that can have a lease name come first.
fn served_sharers<'a>(context: &Context<'a>, outcome: &Outcome) -> Result<Vec<&'a Service>, Denial> {
    let mut sharers = Vec::new();
    for address in concrete_addresses(outcome.allotments) {
        sharers.extend(context.other_holders(address)?);
    }
    sharers.retain(|holder| context.view.settings.serves(holder));
    sharers.sort_by_key(|holder| holder.local_traffic);
    Ok(sharers)
}

/// The name that puts `service` under the lease of `holder`. `None` if that is the service's own default.
fn shared_with(service: &Service, holder: &Service) -> Option<String> {
    let theirs = qualified_lease(holder, holder.lease.as_deref());
    if theirs == qualified_lease(service, None) {
        return None;
    }
    if service.key.namespace != holder.key.namespace {
        return Some(theirs);
    }
    Some(holder.lease.clone().unwrap_or_else(|| default_lease(holder)))
}

/// The name for the first holder of a sharing key. It follows from the address, so that simultaneous partners agree.
fn of_key(consent: Consent, outcome: &Outcome) -> Option<String> {
    consent.key?;
    let name = lease_of_address(concrete_addresses(outcome.allotments).min()?);
    Some(if consent.namespaces.is_empty() { name } else { format!("{COMMON_NAMESPACE}/{name}") })
}
