//! Takes a request to a verdict that no other request, on any replica, contradicts.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout_at};

use super::recorder::{BACKLOG, Queued, Recorder};
use crate::admission::Undecided;
use crate::claims::{Ledger, Membership, Store, Sweeper};
use crate::cluster::Cluster;
use crate::policy::{Evaluator, Review, Run};

/// The API server gives up on a create, update or patch after this long, whatever its later webhooks do.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(34);

/// Most claims end within milliseconds, so a request waits a little here before its client is asked to.
const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(150), Duration::from_millis(500)];

/// How often kubectl, Helm and every other user of client-go send a request again after a 429.
const CLIENT_RETRIES: u64 = 10;

pub struct Coordinator<E> {
    pub evaluator: Arc<E>,
    cluster: Arc<Cluster>,
    /// Zero turns claims off.
    lifetime: Duration,
    ledger: watch::Receiver<Arc<Ledger>>,
    membership: watch::Receiver<Membership>,
    queue: mpsc::UnboundedSender<Queued>,
}

impl<E: Evaluator> Coordinator<E> {
    pub fn start(evaluator: Arc<E>, cluster: Arc<Cluster>, store: Store, lifetime: Duration) -> Self {
        let (ledger, membership) = store.subscribe();
        let (queue, waiting) = mpsc::unbounded_channel();
        let coordinator = Self {
            evaluator: Arc::clone(&evaluator),
            cluster: Arc::clone(&cluster),
            lifetime,
            ledger,
            membership,
            queue,
        };
        if lifetime <= REQUEST_TIMEOUT {
            tracing::warn!("--remember is no longer than a request may take, so a slow one has only the guards");
        }
        if !lifetime.is_zero() {
            let sweeper = Sweeper::new(Arc::clone(&cluster), lifetime, coordinator.retry_after());
            tokio::spawn(Recorder { evaluator, cluster, store, sweeper }.run(waiting));
        }
        coordinator
    }

    /// The time between a client's retries, such that together they outlast a claim and the time to drop it.
    pub fn retry_after(&self) -> Duration {
        Duration::from_secs((self.lifetime.as_secs() + 5).div_ceil(CLIENT_RETRIES))
    }

    pub fn readiness(&self) -> Result<(), String> {
        self.evaluator.readiness()?;
        if self.lifetime.is_zero() { Ok(()) } else { self.membership.borrow().readiness(self.cluster.max_staleness) }
    }

    pub async fn decide(&self, review: &Arc<Review>) -> Result<Run, Undecided> {
        let mut pauses = PAUSES.into_iter();
        loop {
            match (self.try_once(review).await, pauses.next()) {
                (Err(Undecided::Later(_)), Some(pause)) if has_time_to_spare(review) => sleep(pause).await,
                (outcome, _) => return outcome,
            }
            review.forget_gets();
        }
    }

    /// Claims stand in for the Services that a list lacks, but not for a deletion, so a denial is checked for that.
    async fn try_once(&self, review: &Arc<Review>) -> Result<Run, Undecided> {
        let run = self.in_turn(review).await?.conclusive()?;
        let Some(listing) = run.trace.listing.as_ref().filter(|_| !run.verdict.accepted) else { return Ok(run) };
        match timeout_at(review.deadline, self.cluster.catch_up(&listing.cache, listing.version)).await {
            Ok(Ok(false)) => Ok(run),
            Ok(Ok(true)) => self.in_turn(review).await?.conclusive(),
            _ => Err(Undecided::Later(format!(
                "by a list of Services that may be out of date, {}",
                run.verdict.message.unwrap_or_default()
            ))),
        }
    }

    /// The first run waits for nobody, and makes the slow lookups that a second one would make others wait for.
    async fn in_turn(&self, review: &Arc<Review>) -> Result<Run, Undecided> {
        let basis = Arc::clone(&self.ledger.borrow());
        let request = &review.request;
        // In a burst the ledger changes before a create gets its turn, so a first run would be made in vain.
        let is_in_burst = request.creates_load_balancer() && basis.claims().count() >= BACKLOG;
        let mut run = None;
        if !is_in_burst || basis.obstacle_to(request).is_some() {
            let first = self.evaluator.validate(review, Arc::clone(&basis)).await?;
            if self.lifetime.is_zero() || first.trace.listing.is_none() {
                return Ok(first);
            }
            run = Some(first);
        }
        if request.needs_free_name() && self.cluster.has(&request.namespace, &request.name).await? {
            return Err(Undecided::Exists(request.name.clone()));
        }
        let (reply, outcome) = oneshot::channel();
        self.queue.send(Queued { review: Arc::clone(review), run, basis, reply }).ok();
        match timeout_at(review.deadline, outcome).await {
            Ok(Ok(outcome)) => outcome,
            _ => Err(Undecided::Later("the request did not get its turn in time".into())),
        }
    }
}

/// Another try that runs out of time would hide the cause of this one.
fn has_time_to_spare(review: &Review) -> bool {
    review.deadline.saturating_duration_since(tokio::time::Instant::now()) > Duration::from_secs(6)
}
