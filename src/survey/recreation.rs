//! What a stored Service would get if its manifest were created again.

use crate::admit::decide;
use crate::cluster::{Cluster, View};
use crate::input::request::Change;
use crate::input::settings::Settings;
use crate::model::applied::Traces;
use crate::model::denial::Denial;
use crate::model::peer::Peers;
use crate::model::pools::Pools;
use crate::model::service::{Service, ServiceType};
use crate::model::text::quoted;
use crate::model::verdict::{Grant, Reason};

/// `None` if its manifest cannot be told from what vipam added.
fn grants(
    service: &Service,
    settings: &Settings,
    pools: &Pools,
    cluster: &dyn Cluster,
) -> Option<Result<Vec<Grant>, Denial>> {
    let review = |incoming, previous| {
        let change = Change::new(incoming, previous);
        decide(&change, &Traces::default(), &View::new(settings, cluster, Some(&change.incoming)).with_pools(pools))
    };
    // Leaving the type takes away all that vipam wrote.
    let left = review(Service { r#type: ServiceType::ClusterIp, ..service.clone() }, Some(service.clone()));
    let manifest = Service { r#type: ServiceType::LoadBalancer, uid: None, status: Vec::new(), ..left.ok()?.service? };
    Some(review(manifest, None).map(|decision| decision.grants))
}

/// Whether `service` was assigned an address that it would not get in `cluster`.
pub(crate) fn would_move(service: &Service, settings: &Settings, pools: &Pools, cluster: &dyn Cluster) -> bool {
    let Some(Ok(grants)) = grants(service, settings, pools, cluster) else { return false };
    service.addresses().any(|own| service.was_assigned(own) && grants.iter().all(|grant| grant.address != own))
}

/// What a peer's annotation or `spec.externalIPs`, which was not followed when `service` got its address, would do.
pub(crate) fn unfollowed(
    service: &Service,
    settings: &Settings,
    pools: &Pools,
    cluster: &dyn Cluster,
) -> Option<String> {
    let peers = settings.coverage.peers;
    let peer = service.peer(settings.coverage.peers);
    let has_peers_consent = service.consent(peers) != service.consent(Peers::Ignored);
    if peer.addresses.is_empty() && peer.pools.is_empty() && !has_peers_consent && service.external_ips.is_empty() {
        return None;
    }
    let grants = match grants(service, settings, pools, cluster)? {
        Ok(grants) => grants,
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
        (Reason::Free | Reason::Packed | Reason::Remembered, Some(pool)) => {
            format!("would get an address from the pool {} if it were created again", quoted(pool))
        }
        (reason, _) => format!("would get {} ({reason}) if it were created again", grant.address),
    })
}
