//! The module with its settings, and the limits that it runs under.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use vipam_webhook::{MAX_INSTANCES, Module};

use crate::admission::Verdict;
use crate::args::Args;
use crate::claims::Ledger;
use crate::cluster::Cluster;
use crate::host::{Review, Session, Trace};

/// How many instances may hold a list of Services at once. In a large cluster, each is megabytes.
const MAX_LISTS: usize = 6;

/// One run of the module on one request.
#[derive(Clone)]
pub struct Run {
    pub verdict: Verdict,
    pub trace: Trace,
}

pub struct Policy {
    module: Arc<Module>,
    cluster: Arc<Cluster>,
    /// As JSON.
    settings: RwLock<Arc<str>>,
    instances: Arc<Semaphore>,
    lists: Arc<Semaphore>,
    timeout: Duration,
    warm: AtomicBool,
}

impl Policy {
    pub async fn load(args: &Args, cluster: Arc<Cluster>) -> Result<Self> {
        let wasm = std::fs::read(&args.module).with_context(|| format!("cannot read {}", args.module.display()))?;
        let policy = Self {
            module: Module::new(&wasm, args.timeout, usize::from(args.guest_memory) << 20)?.into(),
            cluster,
            settings: RwLock::default(),
            // One is left for `validate_in_turn`.
            instances: Semaphore::new(MAX_INSTANCES as usize - 1).into(),
            lists: Semaphore::new(MAX_LISTS).into(),
            timeout: args.timeout,
            warm: AtomicBool::new(false),
        };
        policy.reload_settings(&args.settings).await?;
        Ok(policy)
    }

    /// Takes the file's settings if the module finds them valid.
    pub async fn reload_settings(&self, path: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Validity {
            valid: bool,
            message: Option<String>,
        }
        let read = || anyhow::Ok(serde_saphyr::from_slice::<Value>(&std::fs::read(path)?)?.to_string());
        let settings = read().with_context(|| format!("cannot read {}", path.display()))?;
        let review = self.review("{}".into())?;
        let (slot, session) = (self.slot(&review).await?, self.session(&review, Arc::default(), None));
        let (validity, _): (Validity, _) =
            self.call("validate_settings", settings.clone(), session, Some(slot)).await?;
        if !validity.valid {
            bail!("{} is invalid: {}", path.display(), validity.message.unwrap_or_default());
        }
        *self.settings.write().unwrap_or_else(PoisonError::into_inner) = settings.into();
        Ok(())
    }

    /// Starts the clock on a request.
    pub fn review(&self, raw: String) -> serde_json::Result<Arc<Review>> {
        Review::new(raw, Instant::now() + self.timeout).map(Arc::new)
    }

    /// Runs the module, with the claims of `ledger` in its list.
    pub async fn validate(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        let slot = self.slot(review).await?;
        self.run(review, self.session(review, ledger, Some(Arc::clone(&self.lists))), Some(slot)).await
    }

    /// Like [`Self::validate`], but ahead of every queue. There must be only one such call at a time.
    pub async fn validate_in_turn(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        self.run(review, self.session(review, ledger, None), None).await
    }

    /// Sends the module dry runs, so that it opens the lists that it will need before real requests wait for them.
    pub async fn warm_up(self: Arc<Self>) {
        let started = Instant::now().into_std();
        let settings: Value = serde_json::from_str(&self.settings()).unwrap_or_default();
        let classes = [Value::Null, json!("kube-vip.io/kube-vip-class"), settings["classes"][0].clone()];
        // A uid makes the module look for the Service in its list before anything else.
        let metadata = json!({"namespace": "default", "name": "vipam-warm-up", "uid": "warm-up"});
        for class in classes {
            let object = json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "loadBalancerClass": class}});
            let raw = json!({"operation": "CREATE", "dryRun": true, "object": object}).to_string();
            if let Err(error) = async { self.validate(&self.review(raw)?, Arc::default()).await }.await {
                tracing::warn!(error = format!("{error:#}"), "the warm-up failed");
            }
        }
        self.cluster.close_unused_since(started);
        self.warm.store(true, Ordering::Relaxed);
    }

    pub fn readiness(&self) -> Result<(), String> {
        if self.warm.load(Ordering::Relaxed) { self.cluster.readiness() } else { Err("starting".into()) }
    }

    fn settings(&self) -> Arc<str> {
        Arc::clone(&self.settings.read().unwrap_or_else(PoisonError::into_inner))
    }

    async fn slot(&self, review: &Review) -> Result<OwnedSemaphorePermit> {
        Ok(timeout_at(review.deadline, Arc::clone(&self.instances).acquire_owned()).await.context("too busy")??)
    }

    fn session(&self, review: &Arc<Review>, ledger: Arc<Ledger>, lists: Option<Arc<Semaphore>>) -> Session {
        Session::new(Arc::clone(&self.cluster), Arc::clone(review), ledger, lists)
    }

    async fn run(&self, review: &Review, session: Session, slot: Option<OwnedSemaphorePermit>) -> Result<Run> {
        let payload = format!(r#"{{"request":{},"settings":{}}}"#, review.raw, self.settings());
        let (verdict, trace) = self.call("validate", payload, session, slot).await?;
        Ok(Run { verdict, trace })
    }

    /// The `slot` is held until the instance ends, even if the client has gone.
    async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        operation: &'static str,
        payload: String,
        session: Session,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<(T, Trace)> {
        let (module, session) = (Arc::clone(&self.module), Arc::new(session));
        let run = move || {
            let (host, _slot) = (Arc::clone(&session), slot);
            let reply = module.call(operation, payload.as_bytes(), move |namespace, operation, payload| {
                host.call(namespace, operation, payload)
            })?;
            Ok((serde_json::from_slice(&reply).context("the module's answer is unreadable")?, session.finish()))
        };
        tokio::task::spawn_blocking(run).await?
    }
}
