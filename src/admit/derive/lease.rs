//! kube-vip can elect a node for each Service, and two nodes must not announce one address. So sharers get one Lease.
//!
//! | The Service | Gets |
//! |---|---|
//! | Has Local traffic | No name. kube-vip refuses that pair, and before v1.1.2 exits on it. |
//! | Joins a holder | The holder's Lease, as `namespace/name` across namespaces. |
//! | Replaces a holder | Not that one's, so two nodes may announce the address until the old Service is deleted. |
//! | Is the first holder of a key, or of a reservation for several | A name made from the address. |

use crate::admit::allocate::outcome::Outcome;
use crate::admit::common::{Context, concrete_addresses, move_to_end};
use crate::admit::edit::{Field, Traffic};
use crate::model::service::{Service, default_lease, elect_apart, lease_of_address, qualified_lease};
use crate::model::sharing::asks_to_replace;
use crate::model::{Author, Denial, Warning};

/// Where the lease of sharers in several namespaces lives, since no partner can tell which of them came first.
const COMMON_NAMESPACE: &str = "kube-system";

/// The value for `kube-vip.io/leaseName`.
pub(crate) fn name(context: &Context, outcome: &Outcome) -> Result<Option<(String, Author)>, Denial> {
    let ours = match (context.edit.lease, context.edit.traffic) {
        (Field::Set(name) | Field::Kept(name), _) => return Ok(Some((name.to_owned(), Author::User))),
        // kube-vip refuses a lease name beside Local traffic.
        (_, Traffic::Local | Traffic::ToLocal) => None,
        // The same addresses give the same name, and one that was patched away stays away.
        (_, Traffic::Cluster) if outcome.keeps_addresses(context) && !comes_over(context) => as_before(context),
        (_, Traffic::Cluster | Traffic::BackToCluster) => from_sharers(context, outcome)?,
    };
    Ok(ours.map(|name| (name, Author::Vipam)))
}

fn as_before(context: &Context) -> Option<String> {
    context.edit.lease.ours().map(|name| (*name).to_owned())
}

/// Sharers that another allocator served have never been given a lease name.
fn comes_over(context: &Context) -> bool {
    context.consent().key.is_some() && context.edit.was_served && context.edit.held.annotation.is_none()
}

fn from_sharers(context: &Context, outcome: &Outcome) -> Result<Option<String>, Denial> {
    let service = context.incoming;
    let gains_nothing = outcome.new_addresses().next().is_none();
    let sharers = match served_sharers(context, outcome) {
        // Giving an address up must not fail for a list that it does not need.
        Err(_) if gains_nothing => return Ok(as_before(context)),
        sharers => sharers?,
    };
    let items_before = if context.edit.was_served { context.edit.held.items } else { service.items() };
    Ok(match (sharers.first(), context.edit.traffic, as_before(context)) {
        // The others may be coming back in the same instant, so all pick the same one of them.
        (Some(holder), Traffic::BackToCluster, _) if holder.local_traffic && service.key < holder.key => None,
        (Some(holder), ..) => shared_with(service, holder),
        // In a restore, its partners may be on their way with the same name.
        (None, _, Some(name)) if outcome.keeps_all_of(items_before) => Some(name),
        (None, ..) if comes_over(context) && gains_nothing => None,
        (None, ..) => of_address(context, outcome),
    })
}

/// `service` is as it is to be stored.
pub(crate) fn warnings(context: &Context, outcome: &Outcome, service: &Service) -> Vec<Warning> {
    if service.has_lease_with_local_traffic() {
        return vec![Warning::LeaseWithLocalTraffic];
    }
    let is_newcomer = outcome.grants().any(|grant| !grant.address.is_unspecified());
    let edit = context.edit;
    let edits_lease = edit.was_served && !service.local_traffic && service.lease.as_ref() != edit.held.lease;
    if !is_newcomer && !edits_lease && !edit.changes_sharing_terms() {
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
    for address in concrete_addresses(outcome.allocated) {
        sharers.extend(context.other_holders(address)?);
    }
    // Once the first Service of a lease is deleted, kube-vip's next failover can lose the address. So a
    // Service does not join the lease of one that it replaces.
    sharers.retain(|holder| context.view.settings.serves(holder) && !asks_to_replace(context.incoming, holder));
    move_to_end(&mut sharers, |holder| holder.local_traffic);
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

/// The name for the first holder of a sharing key, or of a reservation for several. It follows from the address, so that
/// simultaneous partners agree.
fn of_address(context: &Context, outcome: &Outcome) -> Option<String> {
    let address = concrete_addresses(outcome.allocated).min()?;
    let consent = context.consent();
    let owners = context.view.pools().map_or(&[][..], |pools| pools.reserved_for(address));
    if consent.key.is_none() && owners.len() < 2 {
        return None;
    }
    let name = lease_of_address(address);
    let is_local = consent.namespaces.is_empty() && owners.iter().all(|owner| owner.namespace == context.namespace());
    Some(if is_local { name } else { format!("{COMMON_NAMESPACE}/{name}") })
}
