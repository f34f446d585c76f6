//! Two reconcilers would both move the same duplicate, so replicas elect a leader on a Lease.
//!
//! Neither `kube-leader-election` nor `kube-lease-manager` will do. Both judge expiry by the holder's clock, and need a
//! right to patch. The first also cannot take a Lease that was handed over without a holder.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout_at};

use crate::load::cluster::{Cluster, call, code};

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The ServiceAccount that this runs as, so that the Lease goes when that does.
    owner: Option<OwnerReference>,
    duration: Duration,
    /// The Lease's version, and since when it has been that. Expiry goes by this clock, never by the holder's.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    /// `lease` is `namespace/name`, or a name in the context's namespace.
    pub async fn new(cluster: &Cluster, lease: &str, duration: Duration) -> Self {
        let (namespace, name) = lease.split_once('/').unwrap_or((cluster.0.default_namespace(), lease));
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "vipam".into());
        let identity = format!("{host}-{}-{:x}", std::process::id(), Timestamp::now().subsec_nanosecond());
        Self {
            api: Api::namespaced(cluster.0.clone(), namespace),
            name: name.to_owned(),
            identity,
            owner: own_account(cluster, namespace).await,
            duration,
            seen: None,
        }
    }

    /// Returns when the Lease was taken, as the start of the term.
    pub async fn win(&mut self) -> Instant {
        loop {
            let started = Instant::now();
            if self.claim().await {
                return started;
            }
            sleep(self.duration / 5).await;
        }
    }

    /// Renews the Lease, and returns well before another could take it once that fails.
    pub async fn hold(&mut self, mut renewed: Instant) {
        loop {
            sleep(self.duration / 5).await;
            match timeout_at(renewed + self.duration * 2 / 3, self.win()).await {
                Ok(at) => renewed = at,
                Err(_) => return,
            }
        }
    }

    /// Lets a successor start at once.
    pub async fn resign(&self) -> Result<()> {
        let Some(mut lease) = call(self.api.get_opt(&self.name)).await? else { return Ok(()) };
        if lease.spec.get_or_insert_default().holder_identity.take_if(|holder| *holder == self.identity).is_some() {
            call(self.api.replace(&self.name, &PostParams::default(), &lease)).await?;
        }
        Ok(())
    }

    async fn claim(&mut self) -> bool {
        self.try_claim().await.unwrap_or_else(|error| {
            if code(&error) != Some(409) {
                tracing::warn!(error = format!("{error:#}"), "cannot claim the lease");
            }
            false
        })
    }

    /// The write carries the version that was read, so of two claimants one gets a conflict.
    async fn try_claim(&mut self) -> Result<bool> {
        let stored = call(self.api.get_opt(&self.name)).await?;
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        let mut lease = stored.unwrap_or(Lease { metadata, spec: None });
        lease.metadata.owner_references.get_or_insert_with(|| self.owner.iter().cloned().collect());
        let version = lease.metadata.resource_version.clone();
        let since = self.seen.take().filter(|(seen, _)| *seen == version).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((version.clone(), since));

        let spec = lease.spec.get_or_insert_default();
        let term = spec
            .lease_duration_seconds
            .map_or(self.duration, |seconds| Duration::from_secs(seconds.unsigned_abs().into()));
        if spec.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity) && since.elapsed() < term {
            return Ok(false);
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        match version {
            Some(_) => call(self.api.replace(&self.name, &PostParams::default(), &lease)).await?,
            None => call(self.api.create(&PostParams::default(), &lease)).await?,
        };
        Ok(true)
    }
}

/// An owner must be in the namespace of what it owns.
async fn own_account(cluster: &Cluster, namespace: &str) -> Option<OwnerReference> {
    let reviews = Api::<SelfSubjectReview>::all(cluster.0.clone());
    let user =
        call(reviews.create(&PostParams::default(), &SelfSubjectReview::default())).await.ok()?.status?.user_info?;
    let name = user.username?.strip_prefix(&format!("system:serviceaccount:{namespace}:"))?.to_owned();
    Some(OwnerReference {
        api_version: "v1".into(),
        kind: "ServiceAccount".into(),
        name,
        uid: user.uid?,
        ..Default::default()
    })
}
