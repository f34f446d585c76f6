//! The one task that writes the ledger. It gives the waiting requests their turns, and records their claims together.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::error::Elapsed;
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
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Undecided {
    fn from(error: anyhow::Error) -> Self {
        // It ran out of time while it waited for an instance.
        if error.is::<Elapsed>() { Self::Later("the webhook is too busy".into()) } else { Self::Failed(error) }
    }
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
    /// The questions to the API server about overdue claims. They may take long, so no request waits for them.
    inquiries: JoinSet<Vec<(u64, Version)>>,
}

impl Recorder {
    pub fn new(policy: Arc<Policy>, cluster: Arc<Cluster>, store: Store, lifetime: Duration) -> Self {
        Self { policy, cluster, store, lifetime, ages: HashMap::new(), inquiries: JoinSet::new() }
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
                Some(Ok(expired)) = self.inquiries.join_next() => {
                    self.ages.extend(expired.into_iter().map(|(id, version)| (id, Age::Expired(version))));
                }
                _ = join.tick(), if !self.store.is_shared() => self.join().await,
            }
        }
    }

    /// Decides the waiters in batches, each until no other replica has come between.
    async fn serve(&mut self, mut waiters: Vec<Waiter>) {
        let mut size = BATCH;
        loop {
            waiters.retain(|waiter| !waiter.reply.is_closed());
            if waiters.is_empty() {
                return;
            }
            size = size.min(waiters.len());
            let (basis, mut ledger) = (self.store.copy(), self.tidied());
            let (mut outcomes, mut has_new_claims) = (Vec::new(), false);
            for waiter in &waiters[..size] {
                let is_current = !has_new_claims && Arc::ptr_eq(&waiter.basis, &basis);
                let outcome = self.take_turn(waiter, is_current, &mut ledger).await;
                has_new_claims |= outcome.as_ref().is_ok_and(|run| claims_something(&waiter.review, run).is_some());
                outcomes.push(outcome);
            }
            // A denial or a dry run writes nothing, but it too must rest on every claim.
            let stands = if has_new_claims { self.store.swap(ledger).await } else { self.store.refresh().await };
            if matches!(stands, Ok(false)) {
                // A long batch would keep losing to another replica's short ones.
                size = size.div_ceil(2);
                continue;
            }
            for (waiter, outcome) in waiters.drain(..size).zip(outcomes) {
                waiter.reply.send(stands.clone().map_err(Undecided::from).and(outcome)).ok();
            }
            size *= 2;
        }
    }

    /// Decides one request against `ledger`, and adds its claim to that.
    async fn take_turn(&self, waiter: &Waiter, is_current: bool, ledger: &mut Ledger) -> Result<Run, Undecided> {
        let request = &waiter.review.request;
        // An outline shows no key, label or type, which are what a Service's neighbours go by.
        if ledger.claims().any(|claim| {
            claim.is_outline && claim.namespace == request.namespace && !claim.is_of(&request.namespace, &request.name)
        }) {
            return Err(Undecided::Later("a very large Service in this namespace is still being stored".into()));
        }
        let run = if is_current {
            waiter.run.clone()
        } else {
            self.policy.validate_in_turn(&waiter.review, ledger.clone().into()).await?
        };
        self.check_unhindered(&waiter.review, &run, ledger).await?;
        let Some(listing) = claims_something(&waiter.review, &run) else { return Ok(run) };

        // An earlier Service of this name may have come and gone unseen. Its creation must not pass for this one's.
        let listed = if request.old_object.is_null()
            && ledger.claims().any(|claim| claim.is_of(&request.namespace, &request.name))
        {
            self.cluster.current_version(&request.namespace).await?
        } else {
            listing.version.max(ledger.floor())
        };
        let claim = Claim::new(request, &run.verdict, &listing.cache, listed).map_err(anyhow::Error::from)?;
        if !ledger.add(claim) {
            return Err(Undecided::Later(
                "too many requests from this namespace, or for this name, are unfinished".into(),
            ));
        }
        Ok(run)
    }

    /// The API server may yet refuse what is claimed, so a claim must not cost anybody a denial or a lesser answer.
    async fn check_unhindered(&self, review: &Arc<Review>, run: &Run, ledger: &Ledger) -> Result<(), Undecided> {
        let Run { verdict, trace } = run;
        if verdict.shortfall() == 0 || !trace.listing.as_ref().is_some_and(|listing| listing.had_claims) {
            return Ok(());
        }
        let unhindered = self.policy.validate_in_turn(review, ledger.without_claims().into()).await?;
        if unhindered.verdict.shortfall() >= verdict.shortfall() {
            return Ok(());
        }
        let cause = verdict.message.clone().or_else(|| Some(verdict.warnings.as_ref()?.join("; "))).unwrap_or_default();
        Err(Undecided::Later(format!("requests that are still unfinished stand in the way: {cause}")))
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
        self.inquire();
        let ledger = self.tidied();
        if ledger.claims().count() < self.store.copy().claims().count() {
            self.store.swap(ledger).await?;
        }
        Ok(())
    }

    /// Once a claim is too old for its request to be running, the API server is asked what came of it. The silence of
    /// a watch would prove nothing.
    fn inquire(&mut self) {
        let ledger = self.store.copy();
        self.ages.retain(|id, _| ledger.claims().any(|claim| claim.id == *id));
        let mut overdue = BTreeMap::<_, Vec<_>>::new();
        for claim in ledger.claims() {
            let age = self.ages.entry(claim.id).or_insert_with(|| Age::SeenSince(Instant::now()));
            if matches!(age, Age::SeenSince(since) if since.elapsed() >= self.lifetime) {
                overdue.entry(claim.namespace.clone()).or_default().push(claim.id);
            }
        }
        if !self.inquiries.is_empty() {
            return;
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
}

/// The list that `run` was made on, if it admits something that later decisions must see.
fn claims_something<'a>(review: &Review, run: &'a Run) -> Option<&'a Listing> {
    if run.verdict.accepted && review.request.may_be_stored() { run.trace.listing.as_ref() } else { None }
}
