//! A write of the Lease takes about as long as a create, so one write for each request would halve the rate. This one
//! task therefore decides the waiting requests one after the other, and records their claims together.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{interval, sleep};

use super::turn::{Draft, Turn};
use crate::admission::Undecided;
use crate::claims::{Ledger, READ_EVERY, Store, Sweeper};
use crate::cluster::{Cluster, Failure};
use crate::policy::{Evaluator, Review, Run};

/// The most requests that share one write. If it is lost, they are all decided again.
const BATCH: usize = 32;

/// With this many admitted requests still on their way, the API server is the queue, and [`LINGER`] costs nobody time.
pub const BACKLOG: usize = 4;

/// How long a batch then waits for more requests.
const LINGER: Duration = Duration::from_millis(5);

/// A request that waits for its turn.
pub struct Queued {
    pub review: Arc<Review>,
    /// A run made before its turn, which stands if the ledger is still `basis`.
    pub run: Option<Run>,
    pub basis: Arc<Ledger>,
    pub reply: oneshot::Sender<Result<Run, Undecided>>,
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
                count = queue.recv_many(&mut batch, BATCH) => {
                    if count == 0 {
                        return;
                    }
                    if self.sweeper.swept(Ledger::clone(&self.store.copy())).claims().count() >= BACKLOG {
                        sleep(LINGER).await;
                        batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(BATCH - count));
                    }
                    self.serve(batch).await;
                }
            }
        }
    }

    /// Decides the waiting requests in batches, each until no other replica has come between.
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
            for Queued { review, run, basis: seen, .. } in &waiting[..size] {
                let is_current =
                    !draft.must_be_written && Arc::ptr_eq(seen, &basis) && basis.obstacle_to(&review.request).is_none();
                let (evaluator, cluster, sweeper) = (&*self.evaluator, &*self.cluster, &self.sweeper);
                let turn = Turn { evaluator, cluster, sweeper, review, draft: &mut draft };
                outcomes.push(turn.take(run.as_ref().filter(|_| is_current)).await);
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
