//! Calico's IPPools for LoadBalancers. Its other IPPools are for Pods.

use anyhow::Result;
use serde::Deserialize;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::CALICO;
use crate::load::documents::{Document, Scalar, read};

/// Fields that say how Pods' traffic is routed.
const IRRELEVANT: [&str; 7] =
    ["blockSize", "nodeSelector", "natOutgoing", "ipipMode", "vxlanMode", "encapsulation", "disableBGPExport"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    name: Option<String>,
    cidr: Option<String>,
    allowed_uses: Vec<String>,
    disabled: Scalar<bool>,
    assignment_mode: String,
    #[serde(flatten)]
    unknown: Unknown,
}

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    let of_kind = |kind| documents.iter().filter(move |each| CALICO.iter().any(|(group, _)| each.is(group, kind)));
    let mut pools = Vec::new();
    for pool in of_kind("IPPool") {
        pools.push(Spec { name: Some(pool.name()), ..pool.spec()? });
    }
    for installation in documents.iter().filter(|each| each.is("operator.tigera.io", "Installation")) {
        pools.extend(read::<Option<Vec<Spec>>>(installation.at("/spec/calicoNetwork/ipPools"))?.unwrap_or_default());
    }
    pools.retain(|spec| spec.allowed_uses.iter().any(|purpose| purpose == "LoadBalancer"));
    if pools.is_empty() {
        return Ok(());
    }
    for spec in pools {
        let mut pool = Pool::new(spec.name.unwrap_or_else(|| "default".into()), spec.cidr);
        import.report_unknown(&pool.name, &spec.unknown, &IRRELEVANT);
        pool.set("draining", spec.disabled.0.then_some(true));
        pool.set("autoAssign", (spec.assignment_mode == "Manual").then_some(false));
        import.add_pool(pool);
    }
    let needs_request = of_kind("KubeControllersConfiguration")
        .any(|each| each.at("/spec/controllers/loadBalancer/assignIPs") == "RequestedServicesOnly");
    import.leaves_status_allocator(&["calico"], !needs_request);
    Ok(())
}
