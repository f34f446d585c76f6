//! Reads from a cluster what `import` would otherwise be given in files, but for the Services.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::api::ListParams;

use super::translate::{CONFIG_MAPS, reads_config_map};
use crate::load::cluster::{Cluster, Kind, code};
use crate::load::documents::Document;
use crate::load::documents::provider::{Provider, USUAL_CONFIG_MAPS};
use crate::load::documents::workloads::containers;
use crate::print::{Console, progress};

/// The versions of each allocator's kinds. A cluster may serve one object under several, so the first that has any counts.
const KINDS: [&[Kind]; 9] = [
    &[Kind::new("metallb.io", "v1beta1", "MetalLB", "metallbs")],
    &[
        Kind::new("crd.projectcalico.org", "v1", "IPPool", "ippools"),
        Kind::new("projectcalico.org", "v3", "IPPool", "ippools"),
    ],
    &[
        Kind::new("crd.projectcalico.org", "v1", "KubeControllersConfiguration", "kubecontrollersconfigurations"),
        Kind::new("projectcalico.org", "v3", "KubeControllersConfiguration", "kubecontrollersconfigurations"),
    ],
    &[
        Kind::new("metallb.io", "v1beta1", "AddressPool", "addresspools"),
        Kind::new("metallb.io", "v1alpha1", "AddressPool", "addresspools"),
    ],
    &[Kind::new("metallb.io", "v1beta1", "IPAddressPool", "ipaddresspools")],
    &[
        Kind::new("cilium.io", "v2", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools"),
        Kind::new("cilium.io", "v2alpha1", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools"),
    ],
    &[
        Kind::new("purelb.io", "v2", "ServiceGroup", "servicegroups"),
        Kind::new("purelb.io", "v1", "ServiceGroup", "servicegroups"),
    ],
    &[Kind::new("network.kubesphere.io", "v1alpha2", "Eip", "eips")],
    &[Kind::new("loadbalancer.harvesterhci.io", "v1beta1", "IPPool", "ippools")],
];

pub async fn read(cluster: &Cluster, console: &Console) -> Result<Vec<Document>> {
    let _progress = progress("Reading", None);
    let mut documents = cluster.workloads().await?;
    documents.extend(config_maps(cluster, &documents).await?);

    let mut if_allowed = |found: Result<Vec<Document>>| match found {
        Err(error) if code(&error) == Some(403) => {
            console.note("warning", &format!("{error:#}"));
            Ok(0)
        }
        found => {
            let before = documents.len();
            documents.extend(found?);
            anyhow::Ok(documents.len() - before)
        }
    };
    if_allowed(cluster.static_pods().await)?;
    if_allowed(cluster.all(Kind::NODE).await)?;
    for versions in KINDS {
        for kind in versions {
            if if_allowed(cluster.all(*kind).await)? > 0 {
                break;
            }
        }
    }
    Ok(documents)
}

/// Those under the usual names, and those that the allocators' own flags and variables name.
async fn config_maps(cluster: &Cluster, workloads: &[Document]) -> Result<Vec<Document>> {
    let mut names: BTreeSet<_> = CONFIG_MAPS.into_iter().chain(USUAL_CONFIG_MAPS).map(String::from).collect();
    names.extend(Provider::find(workloads).and_then(|provider| provider.config_map));
    names.extend(containers(workloads).filter(|each| each.runs("metallb")).flat_map(|each| each.flag("config")));

    let mut found = Vec::new();
    for name in names {
        found.extend(
            cluster.list(Kind::CONFIG_MAP, ListParams::default().fields(&format!("metadata.name={name}"))).await?,
        );
    }
    found.retain(reads_config_map);
    Ok(found)
}
