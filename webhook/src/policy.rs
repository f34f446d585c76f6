//! The module with its settings, and the limits that it runs under.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use vipam_webhook::{MAX_INSTANCES, Module};

use crate::args::Args;
use crate::cluster::Cluster;
use crate::host::Session;
use crate::metrics::Metrics;
use crate::review::Request;

#[derive(Debug, Default, Deserialize)]
pub struct Verdict {
    pub accepted: bool,
    pub message: Option<String>,
    pub code: Option<u16>,
    pub mutated_object: Option<Value>,
    pub warnings: Option<Vec<String>>,
    pub audit_annotations: Option<BTreeMap<String, String>>,
}

pub struct Policy {
    pub metrics: Metrics,
    module: Arc<Module>,
    cluster: Arc<Cluster>,
    /// As JSON.
    settings: RwLock<Arc<str>>,
    instances: Arc<Semaphore>,
    timeout: Duration,
    warm: AtomicBool,
}

impl Policy {
    pub async fn load(args: &Args, cluster: Cluster) -> Result<Self> {
        let wasm = std::fs::read(&args.module).with_context(|| format!("cannot read {}", args.module.display()))?;
        let policy = Self {
            metrics: Metrics::new(),
            module: Module::new(&wasm, args.timeout, usize::from(args.guest_memory) << 20)?.into(),
            cluster: cluster.into(),
            settings: RwLock::default(),
            instances: Semaphore::new(MAX_INSTANCES as usize).into(),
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
        let validity: Validity = self.call("validate_settings", settings.clone(), Arc::default(), |_, _| {}).await?;
        if !validity.valid {
            bail!("{} is invalid: {}", path.display(), validity.message.unwrap_or_default());
        }
        *self.settings.write().unwrap_or_else(PoisonError::into_inner) = settings.into();
        Ok(())
    }

    pub async fn validate(&self, raw: &str, request: &Arc<Request>) -> Result<Verdict> {
        let payload = format!(r#"{{"request":{raw},"settings":{}}}"#, self.settings());
        let remember = |session: &Session, verdict: &Verdict| {
            if verdict.accepted {
                session.admitted(verdict.mutated_object.as_ref());
            }
        };
        self.call("validate", payload, Arc::clone(request), remember).await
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
            if let Err(error) = self.validate(&raw, &Request { dry_run: true, ..Request::default() }.into()).await {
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

    /// `finish` runs before the next allocating decision can start, even if the client has gone.
    async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        operation: &'static str,
        payload: String,
        request: Arc<Request>,
        finish: fn(&Session, &T),
    ) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        let slot = timeout_at(deadline, Arc::clone(&self.instances).acquire_owned()).await.context("too busy")??;
        let (module, session) =
            (Arc::clone(&self.module), Arc::new(Session::new(Arc::clone(&self.cluster), request, deadline)));
        let run = move || {
            let (host, _slot) = (Arc::clone(&session), slot);
            let reply = module.call(operation, payload.as_bytes(), move |namespace, operation, payload| {
                host.call(namespace, operation, payload)
            })?;
            let reply = serde_json::from_slice(&reply).context("the module's answer is unreadable")?;
            finish(&session, &reply);
            Ok(reply)
        };
        tokio::task::spawn_blocking(run).await?
    }
}
