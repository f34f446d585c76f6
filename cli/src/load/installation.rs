//! Users should not have to repeat settings that are installed, so this finds them in the cluster.

use anyhow::{Context, Result, anyhow, bail};
use kube::api::ListParams;
use vipam::joined;

use super::cluster::{Cluster, Kind};
use super::documents::Document;
use super::documents::kubewarden::{self, Policy};
use super::settings;
use super::settings::Values;
use crate::common::Common;

const POLICY: Kind = Kind::new(kubewarden::GROUP, "v1", "ClusterAdmissionPolicy", "clusteradmissionpolicies");
const CHART_SETTINGS: &str = "app.kubernetes.io/name=vipam,app.kubernetes.io/component=settings";

/// The ClusterAdmissionPolicy, or where there is none, the webhook's ConfigMap.
pub async fn find(cluster: &Cluster) -> Result<Option<Document>> {
    let mut found = cluster.all(POLICY).await?;
    found.retain(settings::is_ours);
    if found.is_empty() {
        found = cluster.list(Kind::CONFIG_MAP, ListParams::default().labels(CHART_SETTINGS)).await?;
    }
    if found.len() > 1 {
        bail!("vipam is installed more than once ({})", joined(found.iter().map(Document::name), ", "));
    }
    Ok(found.pop())
}

/// The second of Kubewarden's two policies.
pub async fn find_recheck(cluster: &Cluster) -> Result<Option<Policy>> {
    Ok(cluster.all(POLICY).await?.iter().filter_map(Policy::of).find(|policy| policy.recheck_account().is_some()))
}

/// Those that `--settings` names, or else the installed ones.
pub async fn values(cluster: Option<&Cluster>, common: &Common) -> Result<Values> {
    match (&common.settings[..], cluster) {
        (paths @ [_, ..], _) => Values::read(paths, &common.console),
        ([], None) => bail!("without a cluster, --settings is required"),
        ([], Some(cluster)) => installed_values(cluster).await.map_err(|error| anyhow!("{error:#}; pass --settings")),
    }
}

pub async fn installed_values(cluster: &Cluster) -> Result<Values> {
    Values::installed(&find(cluster).await?.context("vipam is not installed in this cluster")?)
}
