//! An address is of no use until something announces it and a Pod is behind it. This reads the objects that show both.
//!
//! A tenant may read only some of them, so each part is either its objects or the reason why they could not be read.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{ListParams, LogParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use vipam::{Service, ServiceKey, Simulator};

use super::cluster::{Cluster, Kind, briefly, call};
use super::documents::kube_vip::{KubeVip, is_kube_vip};
use super::documents::workloads::containers;
use super::documents::{Document, parse_service};

/// How much of the end of each kube-vip's log is searched.
const LOG_LINES: i64 = 500;

pub type Readable<T> = Result<T, String>;

pub struct Traffic {
    pub announcers: Readable<Vec<KubeVip>>,
    /// By `namespace/name`.
    pub leases: Readable<BTreeMap<String, LeaseSpec>>,
    pub endpoints: Readable<BTreeMap<ServiceKey, Vec<EndpointSlice>>>,
    /// What the installed policy answers to an update of each Service that has no address.
    pub dry_runs: BTreeMap<ServiceKey, DryRun>,
    /// The errors in kube-vip's logs. They are read only if a Service waits for kube-vip.
    pub errors: Vec<String>,
}

pub enum DryRun {
    /// The Service would get these addresses.
    Gets(String),
    /// The policy's warnings.
    Stays(String),
    /// The policy did nothing and said nothing.
    Untouched,
    /// The request was denied, by the policy or by RBAC.
    Failed(String),
}

impl Traffic {
    /// `programs` are the cluster's workloads, and `namespace` is the one that all `services` are in, if there is one.
    pub async fn read(
        cluster: &Cluster,
        simulator: &Simulator,
        services: &[&Service],
        programs: Readable<&[Document]>,
        namespace: Option<&str>,
    ) -> Self {
        let announcers = programs.map(KubeVip::all_in);
        let (mut dry_runs, mut errors) = (BTreeMap::new(), Vec::new());
        let waiting = || services.iter().filter(|it| it.status().is_empty() && simulator.settings().serves(it));
        for service in waiting().filter(|service| service.annotation().is_none()) {
            let answer = dry_run(cluster, service.key()).await;
            dry_runs.insert(service.key().clone(), answer.unwrap_or_else(|error| DryRun::Failed(format!("{error:#}"))));
        }
        if waiting().any(|service| service.annotation().is_some()) {
            for home in announcers.iter().flatten().filter_map(|kube_vip| kube_vip.home.as_deref()) {
                errors.extend(logged_errors(cluster, home).await.unwrap_or_default());
            }
        }
        let text = |error| briefly(&error);
        let leases = leases(cluster, namespace).await.map_err(text);
        Self { announcers, leases, endpoints: endpoints(cluster, namespace).await.map_err(text), dry_runs, errors }
    }
}

/// A Service's Lease can lie in any namespace, so those of its own are only the second best.
async fn leases(cluster: &Cluster, namespace: Option<&str>) -> Result<BTreeMap<String, LeaseSpec>> {
    let all = match cluster.all(Kind::LEASE).await {
        Err(_) if namespace.is_some() => cluster.list_in(namespace, Kind::LEASE, ListParams::default()).await,
        all => all,
    };
    let entry = |document: &Document| {
        let name = format!("{}/{}", document.namespace()?, document.name());
        Some((name, Lease::deserialize(&document.value).ok()?.spec?))
    };
    Ok(all?.iter().filter_map(entry).collect())
}

async fn endpoints(cluster: &Cluster, namespace: Option<&str>) -> Result<BTreeMap<ServiceKey, Vec<EndpointSlice>>> {
    let mut by_service = BTreeMap::<_, Vec<_>>::new();
    for document in cluster.list_in(namespace, Kind::ENDPOINT_SLICE, ListParams::default()).await? {
        let slice = EndpointSlice::deserialize(&document.value)?;
        let name = slice.labels().get("kubernetes.io/service-name").cloned().unwrap_or_default();
        by_service
            .entry(ServiceKey { namespace: slice.namespace().unwrap_or_default(), name })
            .or_default()
            .push(slice);
    }
    Ok(by_service)
}

/// kube's typed calls drop the warnings, which are where the policy says why a Service stays without an address.
async fn dry_run(cluster: &Cluster, key: &ServiceKey) -> Result<DryRun> {
    let services = kube::core::Request::new(cluster.api(Kind::SERVICE, Some(&key.namespace)).resource_url());
    let request = services.patch(&key.name, &PatchParams::default().dry_run(), &Patch::Merge(json!({})))?;
    let (head, body) = call(cluster.0.send(request.map(Into::into))).await?.into_parts();
    let body: Value = serde_json::from_slice(&call(body.collect_bytes()).await?)?;
    // A warning has the form `299 - "text"`.
    let text =
        |header: &http::HeaderValue| serde_json::from_str::<String>(header.to_str().ok()?.splitn(3, ' ').nth(2)?).ok();
    let warnings: Vec<_> = head.headers.get_all(http::header::WARNING).iter().filter_map(text).collect();
    Ok(match parse_service(&body)?.annotation() {
        _ if !head.status.is_success() => DryRun::Failed(body["message"].as_str().unwrap_or_default().to_owned()),
        Some(addresses) => DryRun::Gets(addresses.to_owned()),
        None if warnings.is_empty() => DryRun::Untouched,
        None => DryRun::Stays(warnings.join("; ")),
    })
}

async fn logged_errors(cluster: &Cluster, namespace: &str) -> Result<Vec<String>> {
    let (pods, mut errors) = (cluster.list_in(Some(namespace), Kind::POD, ListParams::default()).await?, Vec::new());
    let wanted: Vec<_> =
        containers(&pods).filter(is_kube_vip).map(|it| (it.workload.name(), it.name().into())).collect();
    for (pod, container) in wanted {
        let params = LogParams { container: Some(container), tail_lines: Some(LOG_LINES), ..LogParams::default() };
        let log = call(Api::<Pod>::namespaced(cluster.0.clone(), namespace).logs(&pod, &params)).await?;
        errors.extend(log.lines().filter(|line| line.to_ascii_lowercase().contains("error")).map(str::to_owned));
    }
    Ok(errors)
}
