//! Finds the claims that have ended.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::claim::Claim;
use super::ledger::Ledger;
use super::store::READ_EVERY;
use crate::cluster::{Cluster, Version};

/// What this replica knows of an entry of the ledger.
enum Age {
    /// By this replica's clock, since no other can be trusted.
    SeenSince(Instant),
    /// The request is over, and if it was stored, a list of this version shows it.
    Expired(Version),
}

pub struct Sweeper {
    cluster: Arc<Cluster>,
    lifetime: Duration,
    /// How long namespaces give way: time enough for whoever waits to be sent again.
    right_of_way: Duration,
    ages: HashMap<u64, Age>,
    /// The questions to the API server about overdue claims. They may take long, so no request waits for them.
    inquiries: JoinSet<Vec<(u64, Version)>>,
}

impl Sweeper {
    pub fn new(cluster: Arc<Cluster>, lifetime: Duration, retry_after: Duration) -> Self {
        Self { cluster, lifetime, right_of_way: retry_after * 2, ages: HashMap::new(), inquiries: JoinSet::new() }
    }

    /// `ledger` without what has ended.
    pub fn swept(&self, mut ledger: Ledger) -> Ledger {
        let services = self.cluster.services();
        let watched = services.as_ref().map(|cache| cache.state());
        ledger.drop_ended(|claim| match self.ages.get(&claim.id) {
            Some(Age::Expired(version)) => Some(*version),
            _ => claim.ended_at(watched.as_ref()?),
        });
        drop(watched);
        if let Ok(ip_addresses) = self.cluster.ip_addresses() {
            ledger.drop_refused(&ip_addresses.state());
        }
        ledger.giving_way.take_if(|giving_way| self.is_older(giving_way.id, self.right_of_way));
        ledger
    }

    /// Whether it looks like a request that will never be stored. One that will takes milliseconds, and one try.
    pub fn is_lingering(&self, claim: &Claim) -> bool {
        claim.tries > 1 || self.is_older(claim.id, READ_EVERY / 2)
    }

    /// Once a claim is too old for its request to be running, the API server is asked what came of it. The silence of
    /// a watch would prove nothing.
    pub fn inquire(&mut self, ledger: &Ledger) {
        let ids = || ledger.claims().map(|claim| claim.id).chain(ledger.giving_way.iter().map(|entry| entry.id));
        self.ages.retain(|known, _| ids().any(|id| id == *known));
        for id in ids() {
            self.ages.entry(id).or_insert_with(|| Age::SeenSince(Instant::now()));
        }
        if !self.inquiries.is_empty() {
            return;
        }
        let mut overdue = BTreeMap::<_, Vec<_>>::new();
        for claim in ledger.claims().filter(|claim| self.is_older(claim.id, self.lifetime)) {
            overdue.entry(claim.namespace.clone()).or_default().push(claim.id);
        }
        for (namespace, ids) in overdue {
            let cluster = Arc::clone(&self.cluster);
            self.inquiries.spawn(async move {
                match cluster.latest_change(&namespace).await {
                    Ok(version) => ids.into_iter().map(|id| (id, version)).collect(),
                    Err(error) => {
                        tracing::warn!(%error, namespace, "cannot learn what came of overdue claims");
                        Vec::new()
                    }
                }
            });
        }
    }

    /// Takes in the answer to an inquiry. It is `None` at once if there is none to wait for.
    pub async fn hear(&mut self) -> Option<()> {
        let expired = self.inquiries.join_next().await?.ok()?;
        self.ages.extend(expired.into_iter().map(|(id, version)| (id, Age::Expired(version))));
        Some(())
    }

    fn is_older(&self, id: u64, than: Duration) -> bool {
        matches!(self.ages.get(&id), Some(Age::SeenSince(since)) if since.elapsed() >= than)
    }
}
