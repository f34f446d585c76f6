//! Keeps the ledger: in the Lease that all replicas share, or without the right to that, in memory alone.

use std::sync::Arc;

use kube::Client;
use tokio::sync::watch;

use super::lease::SharedLease;
use super::ledger::Ledger;
use crate::failure::Failure;
use crate::metrics::Metrics;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The copy here may have claims that the Lease lacks, so what is read is added to it.
    Joining,
    Shared,
    Alone,
}

pub struct Store {
    client: Client,
    metrics: Arc<Metrics>,
    /// `None` until it has been read.
    lease: Option<SharedLease>,
    mode: Mode,
    /// Why the Lease was last refused, so that the log says it once.
    refusal: Option<String>,
    /// The ledger as last read or written. Each change of it is a new allocation.
    copy: watch::Sender<Arc<Ledger>>,
}

impl Store {
    pub fn new(client: Client, metrics: Arc<Metrics>) -> Self {
        Self { client, metrics, lease: None, mode: Mode::Joining, refusal: None, copy: watch::Sender::default() }
    }

    pub fn copy(&self) -> Arc<Ledger> {
        Arc::clone(&self.copy.borrow())
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Ledger>> {
        self.copy.subscribe()
    }

    pub fn is_shared(&self) -> bool {
        self.mode == Mode::Shared
    }

    /// Tries the Lease, by writing to it what is known here.
    pub async fn join(&mut self) -> Result<(), Failure> {
        let before = std::mem::replace(&mut self.mode, Mode::Joining);
        let joined = async {
            self.refresh().await?;
            self.swap(Ledger::clone(&self.copy())).await
        };
        let joined = joined.await;
        if joined.is_err() && before == Mode::Alone {
            self.mode = Mode::Alone;
        }
        joined.map(|_| ())
    }

    /// Brings the copy up to date, and returns whether it was.
    pub async fn refresh(&mut self) -> Result<bool, Failure> {
        if self.mode == Mode::Alone {
            return Ok(true);
        }
        let result = self.read().await;
        self.or_alone(result)
    }

    /// Stores `ledger`, which was made from the copy. Returns false, with a new copy, if another replica came first.
    pub async fn swap(&mut self, ledger: Ledger) -> Result<bool, Failure> {
        let result = match &mut self.lease {
            _ if self.mode == Mode::Alone => Ok(true),
            Some(lease) => lease.swap(&ledger).await,
            None => Ok(false),
        };
        if !self.or_alone(result)? {
            self.refresh().await?;
            return Ok(false);
        }
        if self.mode == Mode::Joining {
            tracing::info!("claims are shared with the other replicas");
            (self.mode, self.refusal) = (Mode::Shared, None);
        }
        self.keep(ledger);
        Ok(true)
    }

    async fn read(&mut self) -> Result<bool, Failure> {
        let (mut ledger, before, now) = match &mut self.lease {
            Some(lease) => {
                let before = lease.revision();
                (lease.read().await?, before, lease.revision())
            }
            None => {
                let mut lease = SharedLease::locate(&self.client).await?;
                (lease.read().await?, (None, None), self.lease.insert(lease).revision())
            }
        };
        if now == before {
            return Ok(true);
        }
        // Somebody has deleted the Lease, and the claims with it.
        if now.0 != before.0 {
            self.mode = Mode::Joining;
        }
        if self.mode == Mode::Joining {
            ledger.merge(&self.copy());
        }
        self.keep(ledger);
        Ok(false)
    }

    /// A replica that may not use the Lease has nobody to lose against.
    fn or_alone(&mut self, result: Result<bool, Failure>) -> Result<bool, Failure> {
        let Err(Failure::Refused { message, .. }) = result else { return result };
        if self.refusal.as_ref() != Some(&message) {
            tracing::warn!(error = message, "claims are not shared, so only the guards keep replicas apart");
        }
        (self.mode, self.refusal) = (Mode::Alone, Some(message));
        self.keep(Ledger::clone(&self.copy()));
        Ok(true)
    }

    fn keep(&self, mut ledger: Ledger) {
        ledger.is_shared = self.refusal.is_none();
        self.metrics.claims(ledger.claims().count(), ledger.is_shared);
        self.copy.send_replace(ledger.into());
    }
}
