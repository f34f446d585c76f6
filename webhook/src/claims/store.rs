//! A replica must not decide on claims that are out of date, and must not lose any. So it keeps the ledger in the Lease
//! that all replicas share, reads that every second, and trusts each answer only as far as it proves something:
//!
//! | Answer | It proves | So the replica |
//! |---|---|---|
//! | 409 on a write | Another replica came first. | Reads the Lease and decides again. |
//! | No answer, 401, 408, 429 or 5xx | Nothing. A write may have gone in. | Answers 429. |
//! | 403 or another refusal | Nothing yet: an API server that has just started knows no rights. | Answers 429. |
//! | The same for ten seconds, and it has never seen claims | The right is missing. | Decides alone, logs that, and keeps trying. |
//! | The Lease is gone, emptied, garbled or another one | Claims are lost. | Puts back those that it knows, and answers 429 for `--remember` seconds. |
//! | The Lease is missing or empty when it starts | Nothing: it may be new, or deleted. | Waits two seconds for another replica to report a loss. |
//! | The cluster's version is below the Lease's | The keys are in another etcd. | Lists anew, and lowers the version in the Lease. |

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;
use tokio::time::Instant;

use super::lease::{Reading, SharedLease};
use super::ledger::Ledger;
use super::membership::Membership;
use crate::cluster::{Cluster, Failure};
use crate::metrics::Metrics;

/// How often each replica reads the Lease, even with nothing to decide.
pub const READ_EVERY: Duration = Duration::from_secs(1);

/// A new replica cannot tell a new Lease from a deleted one. Within this time, an older replica would have told it.
const GRACE: Duration = READ_EVERY.saturating_mul(2);

pub struct Store {
    client: Client,
    cluster: Arc<Cluster>,
    metrics: Arc<Metrics>,
    /// `None` until it has been located.
    lease: Option<SharedLease>,
    /// This replica has read or written a ledger, however garbled. From then on it never decides alone.
    knows_of_ledger: bool,
    blank_since: Option<Instant>,
    /// The copy here may have claims that the Lease lacks, so what is read is added to it.
    is_ahead: bool,
    membership: watch::Sender<Membership>,
    /// The ledger as last read or written. Each change of it is a new allocation.
    copy: watch::Sender<Arc<Ledger>>,
}

impl Store {
    pub fn new(client: Client, cluster: Arc<Cluster>, metrics: Arc<Metrics>) -> Self {
        Self {
            client,
            cluster,
            metrics,
            lease: None,
            knows_of_ledger: false,
            blank_since: None,
            is_ahead: false,
            membership: watch::Sender::default(),
            copy: watch::Sender::default(),
        }
    }

    pub fn copy(&self) -> Arc<Ledger> {
        Arc::clone(&self.copy.borrow())
    }

    pub fn subscribe(&self) -> (watch::Receiver<Arc<Ledger>>, watch::Receiver<Membership>) {
        (self.copy.subscribe(), self.membership.subscribe())
    }

    /// Whether the Lease has all that is known here, and nothing has failed since the last write to it.
    pub fn is_settled(&self) -> bool {
        !self.is_ahead && self.stands(&Membership::Shared)
    }

    /// Brings the copy up to date, and returns whether it was.
    pub async fn refresh(&mut self) -> Result<bool, Failure> {
        match self.read().await {
            Err(failure) => self.bear(failure).await.map(|()| true),
            outcome => outcome,
        }
    }

    /// Stores `ledger`, which was made from the copy. Returns false, with a new copy, if another replica came first.
    pub async fn swap(&mut self, ledger: Ledger) -> Result<bool, Failure> {
        match self.write(&ledger).await {
            Ok(false) => return Ok(false),
            Ok(true) => {
                self.knows_of_ledger = true;
                self.is_ahead = false;
                self.stand(Membership::Shared);
            }
            Err(failure) => {
                self.bear(failure).await?;
                self.is_ahead = true;
            }
        }
        self.keep(ledger);
        Ok(true)
    }

    async fn write(&mut self, ledger: &Ledger) -> Result<bool, Failure> {
        if !self.knows_of_ledger && !self.read().await? {
            return Ok(false);
        }
        let is_written = self.lease().await?.swap(ledger).await?;
        if !is_written {
            self.read().await?;
            // A conflict proves the right to write. Beside a busy replica, an idle one might never win.
            if self.knows_of_ledger {
                self.stand(Membership::Shared);
            }
        }
        Ok(is_written)
    }

    /// Returns whether the copy was up to date.
    async fn read(&mut self) -> Result<bool, Failure> {
        let reading = self.lease().await?.read().await?;
        let (mut ledger, is_lost) = match reading {
            Reading::Unchanged | Reading::Blank if !self.knows_of_ledger => return self.wait_for_older_replicas(),
            Reading::Unchanged => return Ok(true),
            Reading::Blank | Reading::Garbled => (Ledger::default(), true),
            Reading::Ledger { ledger, is_elsewhere } => (ledger, is_elsewhere),
        };
        self.knows_of_ledger = true;
        if self.stands(&Membership::Alone) {
            self.stand(Membership::default());
        }
        self.is_ahead |= is_lost || ledger.has_new_gap(&self.copy());
        if self.is_ahead {
            ledger.merge(&self.copy());
        }
        if is_lost {
            tracing::warn!("the Lease of claims was deleted or garbled, so no address is given out for a while");
            ledger.add_gap();
        }
        self.keep(ledger);
        Ok(false)
    }

    fn wait_for_older_replicas(&mut self) -> Result<bool, Failure> {
        if self.blank_since.get_or_insert_with(Instant::now).elapsed() < GRACE {
            return Err(Failure::transient("its Lease is new"));
        }
        Ok(true)
    }

    async fn lease(&mut self) -> Result<&mut SharedLease, Failure> {
        let lease = match self.lease.take() {
            Some(lease) => lease,
            None => SharedLease::locate(&self.client).await?,
        };
        Ok(self.lease.insert(lease))
    }

    /// Only a replica that is alone can do without the Lease, since it has nobody to lose against.
    async fn bear(&mut self, failure: Failure) -> Result<(), Failure> {
        // An API server that knows no rights yet refuses the Services too.
        let may_be_alone = !self.knows_of_ledger
            && matches!(failure, Failure::Refused { .. })
            && (self.stands(&Membership::Alone) || self.cluster.current_version().await.is_ok());
        let membership = self.membership.borrow().after(&failure, may_be_alone);
        self.stand(membership);
        if may_be_alone && self.stands(&Membership::Alone) { Ok(()) } else { Err(failure) }
    }

    fn stands(&self, membership: &Membership) -> bool {
        *self.membership.borrow() == *membership
    }

    fn stand(&self, membership: Membership) {
        match &membership {
            _ if self.stands(&membership) => return,
            Membership::Starting { cause, .. } => tracing::info!(cause, "claims are not shared yet"),
            Membership::Alone => tracing::warn!("claims are not shared, so only the guards keep replicas apart"),
            Membership::Shared => tracing::info!("claims are shared with the other replicas"),
            Membership::CutOff { cause, .. } => tracing::warn!(cause, "cannot reach the Lease of claims"),
        }
        self.metrics.claims_shared(membership == Membership::Shared);
        self.membership.send_replace(membership);
    }

    fn keep(&self, mut ledger: Ledger) {
        ledger.is_shared = self.knows_of_ledger;
        self.metrics.claims(ledger.claims().count());
        self.copy.send_replace(ledger.into());
    }
}
