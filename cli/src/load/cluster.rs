//! Talks to the API server in plain JSON, so that nothing is lost to a typed round trip.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};

use super::documents::{Document, metadata};
use super::history::keep_only_history;
use crate::common::Common;

const PAGE: u32 = 500;
/// Longer than any admission webhook may take.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const SERVICE: Self = Self::new("", "v1", "Service", "services");
    pub const NAMESPACE: Self = Self::new("", "v1", "Namespace", "namespaces");
    pub const CONFIG_MAP: Self = Self::new("", "v1", "ConfigMap", "configmaps");
    pub const IP_ADDRESS: Self = Self::new("networking.k8s.io", "v1", "IPAddress", "ipaddresses");
    pub const SERVICE_CIDR: Self = Self::new("networking.k8s.io", "v1", "ServiceCIDR", "servicecidrs");
    pub const DEPLOYMENT: Self = Self::new("apps", "v1", "Deployment", "deployments");
    pub const NODE: Self = Self::new("", "v1", "Node", "nodes");
    pub const LEASE: Self = Self::new("coordination.k8s.io", "v1", "Lease", "leases");
    pub const ENDPOINT_SLICE: Self = Self::new("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices");
    pub const POD: Self = Self::new("", "v1", "Pod", "pods");
    const WORKLOADS: [Self; 3] = [
        Self::DEPLOYMENT,
        Self::new("apps", "v1", "StatefulSet", "statefulsets"),
        Self::new("apps", "v1", "DaemonSet", "daemonsets"),
    ];

    pub const fn new(group: &'static str, version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, version, name, plural }
    }

    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(self.group, self.version, self.name), self.plural)
    }

    pub fn document(self, object: &DynamicObject) -> Document {
        let mut object = object.clone();
        keep_only_history(object.managed_fields_mut());
        let mut value = serde_json::to_value(&object).unwrap_or_default();
        (value["apiVersion"], value["kind"]) = (self.resource().api_version.into(), self.name.into());
        Document { origin: format!("{} {}", self.name, object.metadata.name.as_deref().unwrap_or_default()), value }
    }
}

#[derive(Clone)]
pub struct Cluster(pub Client);

impl Cluster {
    pub async fn connect(common: &Common) -> Result<Self> {
        Ok(Self(Self::config(common).await?.try_into()?))
    }

    /// This client reports a 429, where the usual one would retry until its time is up.
    pub async fn connect_without_retries(common: &Common) -> Result<Self> {
        let mut config = Self::config(common).await?;
        config.default_retry = false;
        Ok(Self(config.try_into()?))
    }

    async fn config(common: &Common) -> Result<Config> {
        let options = KubeConfigOptions { context: common.context.clone(), ..KubeConfigOptions::default() };
        Ok(match (&common.kubeconfig, &common.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer()
                .await
                .map_err(|_| anyhow!("cannot find a cluster; set KUBECONFIG or pass --kubeconfig"))?,
        })
    }

    pub fn api(&self, kind: Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.0.clone(), namespace, &kind.resource()),
            None => Api::all_with(self.0.clone(), &kind.resource()),
        }
    }

    /// An optional kind that the cluster does not serve has no objects. Every cluster serves the core group.
    pub async fn list(&self, kind: Kind, params: ListParams) -> Result<Vec<Document>> {
        self.list_in(None, kind, params).await
    }

    pub async fn list_in(&self, namespace: Option<&str>, kind: Kind, params: ListParams) -> Result<Vec<Document>> {
        let (mut params, mut documents) = (params.limit(PAGE), Vec::new());
        loop {
            let page = match call(self.api(kind, namespace).list(&params)).await {
                Err(error) if code(&error) == Some(404) && !kind.group.is_empty() => return Ok(documents),
                page => page.with_context(|| format!("cannot list {}", kind.plural))?,
            };
            documents.extend(page.items.iter().map(|object| kind.document(object)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(documents);
            }
        }
    }

    pub async fn all(&self, kind: Kind) -> Result<Vec<Document>> {
        self.list(kind, ListParams::default()).await
    }

    /// The workloads, and the Pods in `kube-system` that no workload owns.
    pub async fn programs(&self) -> Result<Vec<Document>> {
        Ok([self.workloads().await?, self.static_pods().await?].concat())
    }

    /// The Deployments, StatefulSets and DaemonSets.
    pub async fn workloads(&self) -> Result<Vec<Document>> {
        let mut workloads = Vec::new();
        for kind in Kind::WORKLOADS {
            workloads.extend(self.all(kind).await?);
        }
        Ok(workloads)
    }

    /// The Pods in `kube-system` that no workload owns. Under kubeadm, kube-vip is one of those.
    pub async fn static_pods(&self) -> Result<Vec<Document>> {
        let mut pods = self.list(Kind::POD, ListParams::default().fields("metadata.namespace=kube-system")).await?;
        pods.retain(|pod| metadata(&pod.value).owner_references.iter().flatten().all(|owner| owner.kind == "Node"));
        Ok(pods)
    }

    pub async fn get(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Result<Option<Document>> {
        let object = call(self.api(kind, namespace).get_opt(name))
            .await
            .with_context(|| format!("cannot get {} {name}", kind.name))?;
        Ok(object.map(|object| kind.document(&object)))
    }
}

/// The API server's refusal, in its own words.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    code: u16,
    message: String,
}

/// Bounds a request's time, and words its error for people.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(TIMEOUT, request).await.context("the API server did not answer")? {
        Ok(reply) => Ok(reply),
        Err(kube::Error::Api(status)) => Err(Refusal { code: status.code, message: status.message }.into()),
        Err(error) => {
            Err(anyhow!("{}", anyhow::Error::from(error).root_cause()).context("cannot reach the API server"))
        }
    }
}

/// The HTTP status of a refusal.
pub fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code)
}

/// An error in one line, without RBAC's long account of who the user is.
pub fn briefly(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    match text.split_once(": ") {
        Some((what, cause)) if cause.contains(" is forbidden: ") => format!("{what} with your rights"),
        _ => text,
    }
}
