//! Requests that a stored Service makes, and that were not followed when it got its address.

use crate::admit::decide;
use crate::cluster::{Cluster, View};
use crate::input::request::Change;
use crate::input::settings::Settings;
use crate::model::applied::Traces;
use crate::model::peer::Peers;
use crate::model::pools::Pools;
use crate::model::service::{Service, ServiceType};
use crate::model::text::quoted;
use crate::model::verdict::{Grant, Reason};

/// What a peer's annotation or `spec.externalIPs` would do to `service` if its manifest were created again.
pub(crate) fn effect(service: &Service, settings: &Settings, pools: &Pools, cluster: &dyn Cluster) -> Option<String> {
    let peers = settings.coverage.peers;
    let peer = service.peer(settings.coverage.peers);
    let has_peers_consent = service.consent(peers) != service.consent(Peers::Ignored);
    if peer.addresses.is_empty() && peer.pools.is_empty() && !has_peers_consent && service.external_ips.is_empty() {
        return None;
    }
    let review = |incoming, previous| {
        let change = Change::new(incoming, previous);
        decide(&change, &Traces::default(), &View::new(settings, cluster, Some(&change.incoming)).with_pools(pools))
    };

    // Leaving the type takes away all that vipam wrote.
    let left = review(Service { r#type: ServiceType::ClusterIp, ..service.clone() }, Some(service.clone()));
    let manifest = Service { r#type: ServiceType::LoadBalancer, uid: None, status: Vec::new(), ..left.ok()?.service? };
    let grants = match review(manifest, None) {
        Ok(decision) => decision.grants,
        Err(denial) => return Some(format!("would be denied if it were created again: {denial}")),
    };

    let own: Vec<_> = service.addresses().chain(service.status.iter().copied()).collect();
    let is_move = |grant: &&Grant| match grant.reason {
        Reason::Requested => true,
        Reason::SharedWith(_) => has_peers_consent,
        _ if service.pool.is_some() => false,
        _ => {
            let mut named = peer.pools.iter().filter_map(|value| pools.named(&value.text));
            named.next().is_some_and(|pool| !own.iter().any(|address| pool.contains(*address)))
        }
    };
    let grant =
        grants.iter().filter(|grant| !grant.address.is_unspecified() && !own.contains(&grant.address)).find(is_move)?;
    Some(match (&grant.reason, &grant.pool) {
        (Reason::Free | Reason::Packed, Some(pool)) => {
            format!("would get an address from the pool {} if it were created again", quoted(pool))
        }
        (reason, _) => format!("would get {} ({reason}) if it were created again", grant.address),
    })
}
