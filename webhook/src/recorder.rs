//! The one task that writes the ledger. It gives the waiting requests their turns, and records their claims together.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::claims::{Claim, Ledger, Store};
use crate::cluster::Cluster;
use crate::event::Version;
use crate::failure::Failure;
use crate::host::{Listing, Review};
use crate::policy::{Policy, Run};

/// The most requests that share one write. If it is lost, they are all decided again.
const BATCH: usize = 32;
const TIDY_EVERY: Duration = Duration::from_secs(1);
const JOIN_EVERY: Duration = Duration::from_secs(10);

/// Why a request has no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Undecided {
    /// The client is told to send it again.
    #[error("{0}")]
    Later(String),
    /// A trap or a timeout, which is a denial as in Kubewarden.
    #[error("the policy failed: {0:#}")]
    Failed(#[from] anyhow::Error),
}

impl From<Failure> for Undecided {
    fn from(failure: Failure) -> Self {
        Self::Later(format!("cannot agree with the webhook's other replicas: {failure}"))
    }
}

/// A request that waits for its turn.
pub struct Waiter {
    pub review: Arc<Review>,
    /// A run made before its turn, which stands if the ledger is still `basis`.
    pub run: Run,
    pub basis: Arc<Ledger>,
    pub reply: oneshot::Sender<Result<Run, Undecided>>,
}

/// What this replica knows of a claim whose outcome its watch has not shown.
enum Age {
    /// By this replica's clock, since no other can be trusted.
    SeenSince(Instant),
    /// The request is over, and if it was stored, a list of this version shows it.
    Expired(Version),
}

pub struct Recorder {
    policy: Arc<Policy>,
    cluster: Arc<Cluster>,
    store: Store,
    lifetime: Duration,
    ages: HashMap<u64, Age>,
}

impl Recorder {
    pub fn new(policy: Arc<Policy>, cluster: Arc<Cluster>, store: Store, lifetime: Duration) -> Self {
        Self { policy, cluster, store, lifetime, ages: HashMap::new() }
    }

    pub async fn join(&mut self) {
        if let Err(error) = self.store.join().await {
            tracing::warn!(%error, "cannot reach the Lease of claims");
        }
    }

    pub async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Waiter>) {
        let (mut tidy, mut join) = (interval(TIDY_EVERY), interval(JOIN_EVERY));
        tidy.set_missed_tick_behavior(MissedTickBehavior::Delay);
        join.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                count = queue.recv_many(&mut batch, BATCH) => match count {
                    0 => return,
                    _ => self.serve(batch).await,
                },
                _ = tidy.tick() => {
                    if let Err(error) = self.tidy().await {
                        tracing::warn!(%error, "cannot drop the claims that have ended");
                    }
                }
                _ = join.tick(), if !self.store.is_shared() => self.join().await,
            }
        }
    }

    /// Decides the batch until no other replica has come between.
    async fn serve(&mut self, mut batch: Vec<Waiter>) {
        loop {
            batch.retain(|waiter| !waiter.reply.is_closed());
            if batch.is_empty() {
                return;
            }
            let (basis, mut ledger) = (self.store.copy(), self.tidied());
            let (mut outcomes, mut has_new_claims) = (Vec::new(), false);
            for waiter in &batch {
                let is_current = !has_new_claims && Arc::ptr_eq(&waiter.basis, &basis);
                let outcome = self.take_turn(waiter, is_current, &mut ledger).await;
                has_new_claims |= outcome.as_ref().is_ok_and(|run| claims_something(&waiter.review, run).is_some());
                outcomes.push(outcome);
            }
            // A denial or a dry run writes nothing, but it too must rest on every claim.
            let stands = if has_new_claims { self.store.swap(ledger).await } else { self.store.refresh().await };
            if matches!(stands, Ok(false)) {
                continue;
            }
            for (waiter, outcome) in batch.into_iter().zip(outcomes) {
                waiter.reply.send(stands.clone().map_err(Undecided::from).and(outcome)).ok();
            }
            return;
        }
    }

    /// Decides one request against `ledger`, and adds its claim to that.
    async fn take_turn(&self, waiter: &Waiter, is_current: bool, ledger: &mut Ledger) -> Result<Run, Undecided> {
        let request = &waiter.review.request;
        // An outline shows no key, label or type, which are what a Service's neighbours go by.
        if ledger
            .claims()
            .any(|claim| claim.is_outline && claim.namespace == request.namespace && !claim.is_of(request))
        {
            return Err(Undecided::Later("a very large Service in this namespace is still being stored".into()));
        }
        let run = if is_current {
            waiter.run.clone()
        } else {
            self.policy.validate_in_turn(&waiter.review, ledger.clone().into()).await?
        };
        let Some(listing) = claims_something(&waiter.review, &run) else { return Ok(run) };

        // An earlier Service of this name may have come and gone unseen. Its creation must not pass for this one's.
        let listed = if request.old_object.is_null() && ledger.claims().any(|claim| claim.is_of(request)) {
            self.cluster.current_version(&request.namespace).await?
        } else {
            listing.version.max(ledger.floor())
        };
        let claim = Claim::new(request, &run.verdict, &listing.cache, listed).map_err(anyhow::Error::from)?;
        if !ledger.add(claim) {
            return Err(Undecided::Later("too many requests from this namespace are unfinished".into()));
        }
        Ok(run)
    }

    /// The ledger without the claims that have ended.
    fn tidied(&self) -> Ledger {
        let (mut ledger, services) = (Ledger::clone(&self.store.copy()), self.cluster.services());
        let watched = services.as_ref().map(|cache| cache.state());
        ledger.drop_ended(|claim| match self.ages.get(&claim.id) {
            Some(Age::Expired(version)) => Some(*version),
            _ => claim.ended_at(watched.as_ref()?),
        });
        ledger
    }

    async fn tidy(&mut self) -> Result<(), Failure> {
        self.expire().await?;
        let ledger = self.tidied();
        if ledger.claims().count() < self.store.copy().claims().count() {
            self.store.swap(ledger).await?;
        }
        Ok(())
    }

    /// Once a claim is too old for its request to be running, the API server is asked what came of it. The silence of
    /// a watch would prove nothing.
    async fn expire(&mut self) -> Result<(), Failure> {
        let ledger = self.store.copy();
        self.ages.retain(|id, _| ledger.claims().any(|claim| claim.id == *id));
        let mut overdue = Vec::new();
        for claim in ledger.claims() {
            let age = self.ages.entry(claim.id).or_insert_with(|| Age::SeenSince(Instant::now()));
            if matches!(age, Age::SeenSince(since) if since.elapsed() >= self.lifetime) {
                overdue.push(claim);
            }
        }
        for namespace in overdue.iter().map(|claim| &claim.namespace).collect::<BTreeSet<_>>() {
            let version = self.cluster.latest_change(namespace).await?;
            let ended = overdue.iter().filter(|claim| claim.namespace == *namespace);
            self.ages.extend(ended.map(|claim| (claim.id, Age::Expired(version))));
        }
        Ok(())
    }
}

/// The list that `run` was made on, if it admits something that later decisions must see.
fn claims_something<'a>(review: &Review, run: &'a Run) -> Option<&'a Listing> {
    if run.verdict.accepted && !review.request.dry_run { run.trace.listing.as_ref() } else { None }
}
