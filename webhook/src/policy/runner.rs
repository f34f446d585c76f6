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

use super::host::{Review, Session, Trace};
use crate::admission::{Undecided, Verdict};
use crate::args::Args;
use crate::claims::Ledger;
use crate::cluster::{Cluster, Scope};

/// How many instances may hold a list of Services at once. In a large cluster, each is megabytes.
const MAX_LISTS: usize = 6;

/// One run of the module on one request.
#[derive(Clone)]
pub struct Run {
    pub verdict: Verdict,
    pub trace: Trace,
}

impl Run {
    /// A denial for a lookup that may work next time, or for a create that may yet fail, says nothing about the request.
    pub fn conclusive(self) -> Result<Self, Undecided> {
        if !self.verdict.accepted && (self.trace.was_interrupted || self.verdict.reason() == "in-flight") {
            return Err(Undecided::Later(self.verdict.message.unwrap_or_default()));
        }
        Ok(self)
    }
}

/// Whatever decides a request by the list of Services, in which it sees the claims of a ledger.
pub trait Evaluator: Send + Sync + 'static {
    fn validate(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> impl Future<Output = Result<Run>> + Send;

    /// Like [`Self::validate`], but ahead of every queue. There must be only one such call at a time.
    fn validate_in_turn(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> impl Future<Output = Result<Run>> + Send;

    fn readiness(&self) -> Result<(), String>;
}

/// As JSON.
#[derive(Default)]
struct Settings {
    plain: String,
    /// Shared claims do the ClusterIP guard's job, and in a small Service range that guard gets requests refused.
    with_shared_claims: String,
}

pub struct Policy {
    module: Arc<Module>,
    cluster: Arc<Cluster>,
    settings: RwLock<Arc<Settings>>,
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
        let read = || anyhow::Ok(serde_saphyr::from_slice::<Value>(&std::fs::read(path)?)?);
        let mut settings = read().with_context(|| format!("cannot read {}", path.display()))?;
        if let Some(objection) = self.objection_to(&settings).await? {
            bail!("{} is invalid: {objection}", path.display());
        }
        // The module would save Kubewarden some copying with two lists. This host does better by itself, in `run`.
        if !vipam::Settings::parse_lazily(&settings.to_string()).is_ok_and(|parsed| parsed.scans_exposed_only()) {
            json_patch::merge(&mut settings, &json!({"scan": "all"}));
        }
        let plain = settings.to_string();
        json_patch::merge(&mut settings, &json!({"clusterIPGuard": false}));
        let with_shared_claims = settings.to_string();
        *self.settings.write().unwrap_or_else(PoisonError::into_inner) = Settings { plain, with_shared_claims }.into();
        Ok(())
    }

    async fn objection_to(&self, settings: &Value) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Validity {
            valid: bool,
            message: Option<String>,
        }
        let review = self.review("{}".into())?;
        let slot = self.slot(&review).await?;
        let session = Session::new(&self.cluster, &review, Arc::default(), Scope::All, None);
        let (Validity { valid, message }, _) =
            self.call("validate_settings", settings.to_string(), session, Some(slot)).await?;
        Ok((!valid).then(|| message.unwrap_or_default()))
    }

    /// Starts the clock on a request.
    pub fn review(&self, raw: String) -> serde_json::Result<Arc<Review>> {
        Review::new(raw, Instant::now() + self.timeout).map(Arc::new)
    }

    /// Sends the module dry runs, so that it opens the lists that it will need before real requests wait for them.
    pub async fn warm_up(self: Arc<Self>) {
        let started = Instant::now();
        let settings: Value = serde_json::from_str(&self.settings().plain).unwrap_or_default();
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

    fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.read().unwrap_or_else(PoisonError::into_inner))
    }

    async fn slot(&self, review: &Review) -> Result<OwnedSemaphorePermit> {
        let slot = timeout_at(review.deadline, Arc::clone(&self.instances).acquire_owned()).await;
        Ok(slot.map_err(|_| Undecided::Later("the webhook is too busy".into()))??)
    }

    /// Most Services hold only a ClusterIP, which is hardly ever in a pool. So the module is first run without them.
    async fn run(&self, review: &Arc<Review>, ledger: Arc<Ledger>, is_in_turn: bool) -> Result<Run> {
        // One that turns into a LoadBalancer looks for the others of its type, which may be turning too.
        if review.request.old_object["spec"]["type"] != "ClusterIP" {
            let run = self.run_on(Scope::Exposed, review, Arc::clone(&ledger), is_in_turn).await?;
            if run.trace.listing.as_ref().is_none_or(|listing| !listing.cache.state().hides_any(&run.verdict.grants()))
            {
                return Ok(run);
            }
        }
        self.run_on(Scope::All, review, ledger, is_in_turn).await
    }

    async fn run_on(&self, scope: Scope, review: &Arc<Review>, ledger: Arc<Ledger>, is_in_turn: bool) -> Result<Run> {
        let slot = if is_in_turn { None } else { Some(self.slot(review).await?) };
        let is_shared = ledger.is_shared;
        let session = Session::new(&self.cluster, review, ledger, scope, (!is_in_turn).then_some(&self.lists));
        let settings = self.settings();
        let settings = if is_shared { &settings.with_shared_claims } else { &settings.plain };
        let payload = format!(r#"{{"request":{},"settings":{settings}}}"#, review.raw);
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
        let module = Arc::clone(&self.module);
        let session = Arc::new(session);
        let timeout = self.timeout;
        let is_in_turn = slot.is_none();
        let run = move || {
            let _slot = slot;
            let host = Arc::clone(&session);
            let reply = module.call(operation, payload.as_bytes(), move |namespace, operation, payload| {
                host.call(namespace, operation, payload)
            });
            let trace = session.finish();
            // The module's time runs on while it waits for us, so it may have been stopped through no fault of its own.
            if reply.is_err() && trace.waited > timeout / 2 {
                bail!(Undecided::Later("the policy's lookups were not answered in time".into()));
            }
            Ok((serde_json::from_slice(&reply?).context("the module's answer is unreadable")?, trace))
        };
        // Everybody waits for a run in turn, and on a busy node each change of thread waits for a core.
        if is_in_turn { tokio::task::block_in_place(run) } else { tokio::task::spawn_blocking(run).await? }
    }
}

impl Evaluator for Policy {
    async fn validate(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        self.run(review, ledger, false).await
    }

    async fn validate_in_turn(&self, review: &Arc<Review>, ledger: Arc<Ledger>) -> Result<Run> {
        self.run(review, ledger, true).await
    }

    fn readiness(&self) -> Result<(), String> {
        if self.warm.load(Ordering::Relaxed) { self.cluster.readiness() } else { Err("starting".into()) }
    }
}
