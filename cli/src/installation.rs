//! Finds vipam in a cluster.

use anyhow::{Context, Result, bail};
use kube::api::ListParams;
use vipam::Settings;

use crate::cluster::{Cluster, Kind};
use crate::common::Common;
use crate::documents::Document;
use crate::output::joined;
use crate::settings;

const POLICY: Kind = Kind::new("policies.kubewarden.io", "v1", "ClusterAdmissionPolicy", "clusteradmissionpolicies");
const CHART_SETTINGS: &str = "app.kubernetes.io/name=vipam,app.kubernetes.io/component=settings";

/// The ClusterAdmissionPolicy, or where there is none, the webhook's ConfigMap.
pub async fn find(cluster: &Cluster) -> Result<Option<Document>> {
    let mut found = cluster.all(POLICY).await?;
    found.retain(settings::is_ours);
    if found.is_empty() {
        found = cluster.list(Kind::CONFIG_MAP, ListParams::default().labels(CHART_SETTINGS)).await?;
    }
    if found.len() > 1 {
        bail!(
            "vipam is installed more than once ({}); choose with --settings",
            joined(found.iter().map(Document::name), ", ")
        );
    }
    Ok(found.pop())
}

/// The second of Kubewarden's two policies.
pub async fn find_recheck(cluster: &Cluster) -> Result<Option<Document>> {
    Ok(cluster.all(POLICY).await?.into_iter().find(settings::is_recheck))
}

/// Those that `--settings` names, or else the installed ones.
pub async fn settings(cluster: Option<&Cluster>, common: &Common) -> Result<Settings> {
    match (&common.settings[..], cluster) {
        (paths @ [_, ..], _) => settings::read(paths, &common.console),
        ([], None) => bail!("without a cluster, --settings is required"),
        ([], Some(cluster)) => installed_settings(cluster).await,
    }
}

pub async fn installed_settings(cluster: &Cluster) -> Result<Settings> {
    let found = find(cluster).await?.context("vipam is not installed in this cluster; pass --settings")?;
    settings::parse(&found.origin, &settings::extract(&found)?)
}
