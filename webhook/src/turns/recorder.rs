//! The one task that writes the ledger. It gives the waiting requests their turns, and records their claims together.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{interval, sleep};

use crate::admission::Undecided;
use crate::claims::{Claim, Ledger, READ_EVERY, Store, Sweeper};
use crate::cluster::{Cluster, Failure};
use crate::policy::{Evaluator, Review, Run};

/// The most requests that share one write. If it is lost, they are all decided again.
const BATCH: usize = 32;

/// With this many admitted requests still on their way, the API server is the queue, and [`LINGER`] costs nobody time.
pub const BACKLOG: usize = 4;

/// How long a batch then waits for more requests. A write of the Lease takes the API server about as long as a create.
const LINGER: Duration = Duration::from_millis(5);

/// The most namespaces that are tried for being in one request's way. Each takes a run, for which all others wait.
const MAX_SUSPECTS: usize = 8;

/// A request that waits for its turn.
pub struct Queued {
    pub review: Arc<Review>,
    /// A run made before its turn, which stands if the ledger is still `basis`.
    pub run: Option<Run>,
    pub basis: Arc<Ledger>,
    pub reply: oneshot::Sender<Result<Run, Undecided>>,
}

/// The ledger as a batch is changing it.
struct Draft {
    ledger: Ledger,
    must_be_written: bool,
}

pub struct Recorder<E> {
    pub evaluator: Arc<E>,
    pub cluster: Arc<Cluster>,
    pub store: Store,
    pub sweeper: Sweeper,
}

impl<E: Evaluator> Recorder<E> {
    pub async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let mut upkeep = interval(READ_EVERY);
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                Some(()) = self.sweeper.hear() => {}
                _ = upkeep.tick() => {
                    // The store and the watches log whatever lasts.
                    self.keep_up().await.ok();
                    // An upkeep that timed out must not be due again at once, ahead of every request.
                    upkeep.reset();
                }
                count = queue.recv_many(&mut batch, BATCH) => match count {
                    0 => return,
                    _ => {
                        if self.sweeper.swept(Ledger::clone(&self.store.copy())).claims().count() >= BACKLOG {
                            sleep(LINGER).await;
                            batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(BATCH - count));
                        }
                        self.serve(batch).await
                    }
                },
            }
        }
    }

    /// Decides the waiting in batches, each until no other replica has come between.
    async fn serve(&mut self, mut waiting: Vec<Queued>) {
        let mut size = BATCH;
        loop {
            waiting.retain(|queued| !queued.reply.is_closed());
            if waiting.is_empty() {
                return;
            }
            size = size.min(waiting.len());
            let basis = self.store.copy();
            let mut draft = Draft { ledger: self.sweeper.swept(Ledger::clone(&basis)), must_be_written: false };
            let mut outcomes = Vec::new();
            for queued in &waiting[..size] {
                let is_current = !draft.must_be_written
                    && Arc::ptr_eq(&queued.basis, &basis)
                    && basis.obstacle_to(&queued.review.request).is_none();
                outcomes.push(self.take_turn(queued, is_current, &mut draft).await);
            }
            // A denial or a dry run writes nothing, but it too must rest on every claim.
            let stands =
                if draft.must_be_written { self.store.swap(draft.ledger).await } else { self.store.refresh().await };
            if matches!(stands, Ok(false)) {
                // A long batch would keep losing to another replica's short ones.
                size = size.div_ceil(2);
                continue;
            }
            for (queued, outcome) in waiting.drain(..size).zip(outcomes) {
                queued.reply.send(stands.clone().map_err(Undecided::from).and(outcome)).ok();
            }
            size *= 2;
        }
    }

    /// Decides one request against the `draft`, and adds its claim to that.
    async fn take_turn(&self, queued: &Queued, is_current: bool, draft: &mut Draft) -> Result<Run, Undecided> {
        let request = &queued.review.request;
        if let Some(cause) = draft.ledger.obstacle_to(request) {
            return Err(Undecided::Later(cause.into()));
        }
        // What fell short may have done so for a claim that has been swept away since.
        let mut run = match &queued.run {
            Some(run) if is_current && run.verdict.shortfall() == 0 => run.clone(),
            _ => self.evaluator.validate_in_turn(&queued.review, draft.ledger.clone().into()).await?,
        };
        self.check_unhindered(&queued.review, &run, draft).await?;
        let Some(listing) = run.trace.listing.as_ref().filter(|_| run.verdict.accepted && request.may_be_stored())
        else {
            return Ok(run);
        };

        run.verdict.generate_name(request);

        // An earlier Service of this name may have come and gone unseen. Its creation must not pass for this one's.
        let listed = if request.is_create()
            && draft.ledger.claims().any(|claim| claim.is_of(&request.namespace, &request.name))
        {
            self.cluster.current_version().await?
        } else {
            listing.version.max(draft.ledger.past())
        };
        let mut claim = Claim::new(request, &run.verdict, &listing.cache, listed).map_err(anyhow::Error::from)?;
        // Nor must the IPAddress of one that was no LoadBalancer, and so had no claim.
        let marked = self.cluster.ip_addresses()?.version();
        claim.marks_after = claim.marks_after.filter(|_| marked > 0).map(|after| after.max(marked));
        if !draft.ledger.add(claim) {
            return Err(Undecided::Later(
                "too many requests from this namespace, or for this name, are unfinished".into(),
            ));
        }
        draft.must_be_written = true;
        Ok(run)
    }

    /// The API server may yet refuse what is claimed, so a claim must not cost anybody a denial or a lesser answer.
    async fn check_unhindered(&self, review: &Arc<Review>, run: &Run, draft: &mut Draft) -> Result<(), Undecided> {
        let Run { verdict, trace } = run;
        if verdict.shortfall() == 0 || !trace.listing.as_ref().is_some_and(|listing| listing.had_claims) {
            return Ok(());
        }
        let does_better_on = |ledger: Ledger| async {
            let other = self.evaluator.validate_in_turn(review, ledger.into()).await?.conclusive()?;
            Ok::<_, Undecided>(other.verdict.shortfall() < verdict.shortfall())
        };
        if !does_better_on(draft.ledger.without(|_| true)).await? {
            return Ok(());
        }
        let lingering = draft.ledger.claims().filter(|claim| self.sweeper.is_lingering(claim));
        let mut suspects: BTreeSet<_> = lingering.map(|claim| claim.namespace.clone()).collect();
        suspects.retain(|namespace| *namespace != review.request.namespace && review.request.may_be_stored());
        let mut in_the_way = BTreeSet::new();
        for namespace in suspects.into_iter().take(MAX_SUSPECTS) {
            if does_better_on(draft.ledger.without(|claim| claim.namespace == namespace)).await? {
                in_the_way.insert(namespace);
            }
        }
        if !in_the_way.is_empty() {
            draft.ledger.give_way(in_the_way);
            draft.must_be_written = true;
        }
        let cause = verdict.message.clone().or_else(|| Some(verdict.warnings.as_ref()?.join("; "))).unwrap_or_default();
        Err(Undecided::Later(format!("unfinished requests for {} stand in the way: {cause}", holders(&draft.ledger))))
    }

    /// Reads the Lease, and writes to it whatever this replica knows better.
    async fn keep_up(&mut self) -> Result<(), Failure> {
        self.store.refresh().await?;
        let known = self.store.copy();
        self.sweeper.inquire(&known);
        let mut ledger = Ledger::clone(&known);
        ledger.rebase(self.cluster.check_history().await?);
        let ledger = self.sweeper.swept(ledger);
        if !self.store.is_settled() || ledger.is_less_than(&known) {
            self.store.swap(ledger).await?;
        }
        Ok(())
    }
}

/// Names the oldest claims, which are the likeliest to be in the way.
fn holders(ledger: &Ledger) -> String {
    const NAMED: usize = 3;
    let name = |claim: &Claim| format!("{}/{}", claim.namespace, claim.name).escape_debug().to_string();
    let names = ledger.claims().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
    match ledger.claims().count().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
