//! What a stored Service would get if its manifest were created again.

use std::net::IpAddr;

use super::state::Simulator;
use crate::cluster::Snapshot;
use crate::input::request::Change;
use crate::model::text::quoted;
use crate::model::{Denial, Grant, Peers, Reason, Service, ServiceType, Warning};

impl Simulator {
    /// `None` if its manifest cannot be told from what vipam added.
    fn grants(&self, service: &Service, cluster: &Snapshot) -> Option<Result<Vec<Grant>, Denial>> {
        let review = |incoming, previous| self.decide(&Change::new(incoming, previous), cluster);
        // Leaving the type takes away all that vipam wrote.
        let left = review(Service { r#type: ServiceType::ClusterIp, ..service.clone() }, Some(service.clone()));
        let manifest =
            Service { r#type: ServiceType::LoadBalancer, uid: None, status: Vec::new(), ..left.ok()?.service? };
        // The stored Service still has the name, so the engine turns a denial into a warning.
        Some(review(manifest, None).and_then(|decision| match &decision.warnings[..] {
            [Warning::NameTaken(denial)] => Err(denial.clone()),
            _ => Ok(decision.grants),
        }))
    }

    /// Why `service` would get `address` again if it were deleted and its manifest applied anew. `None` if it would not.
    pub fn reason_to_return(&self, service: &Service, address: IpAddr) -> Option<Reason> {
        let grants = self.grants(service, &self.snapshot)?.ok()?;
        Some(grants.into_iter().find(|grant| grant.address == address)?.reason)
    }

    /// The served Services that would be assigned another address if they were the first in a rebuilt cluster.
    pub fn placed_by_order(&self) -> Vec<&Service> {
        let rebuilt = self.snapshot.rebuilt(self.settings.memory());
        let would_move = |service: &&Service| {
            let Some(Ok(grants)) = self.grants(service, &rebuilt) else { return false };
            service.addresses().any(|own| service.was_assigned(own) && grants.iter().all(|grant| grant.address != own))
        };
        self.served().filter(would_move).collect()
    }

    /// What would be different for a served Service if its manifest were created again, because it asks for something in a
    /// peer's annotation or in `spec.externalIPs` that it did not get.
    pub fn unfollowed_request(&self, service: &Service) -> Option<String> {
        let (settings, pools) = (&self.settings, &self.pools);
        let peers = settings.coverage.peers;
        let peer = service.peer(settings.coverage.peers);
        let has_peers_consent = service.consent(peers) != service.consent(Peers::Ignored);
        if peer.addresses.is_empty() && peer.pools.is_empty() && !has_peers_consent && service.external_ips.is_empty() {
            return None;
        }
        let grants = match self.grants(service, &self.snapshot)? {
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
        let grant = grants
            .iter()
            .filter(|grant| !grant.address.is_unspecified() && !own.contains(&grant.address))
            .find(is_move)?;
        Some(match (&grant.reason, &grant.pool) {
            (Reason::Free | Reason::Packed | Reason::Remembered, Some(pool)) => {
                format!("would get an address from the pool {} if it were created again", quoted(pool))
            }
            (reason, _) => format!("would get {} ({reason}) if it were created again", grant.address),
        })
    }
}
