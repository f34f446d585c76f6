//! Calico's IPPools for LoadBalancers. Its other IPPools are for Pods.

use serde_json::Value;

use super::result::{Import, Pool};
use crate::load::documents::pools::CALICO;
use crate::load::documents::{Document, is_true, items, text};

const KNOWN: [&str; 12] = [
    "name",
    "cidr",
    "allowedUses",
    "disabled",
    "assignmentMode",
    "blockSize",
    "nodeSelector",
    "natOutgoing",
    "ipipMode",
    "vxlanMode",
    "encapsulation",
    "disableBGPExport",
];

pub fn translate(documents: &[Document], import: &mut Import) {
    let of_kind = |kind| documents.iter().filter(move |each| CALICO.iter().any(|(group, _)| each.is(group, kind)));
    let installations = documents.iter().filter(|each| each.is("operator.tigera.io", "Installation"));
    let installed = installations.flat_map(|each| items(&each.value["spec"]["calicoNetwork"]["ipPools"]));
    let installed = installed.map(|spec| (text(&spec["name"]).unwrap_or_else(|| "default".into()), spec));
    let mut pools: Vec<_> = of_kind("IPPool").map(|pool| (pool.name(), &pool.value["spec"])).chain(installed).collect();
    pools.retain(|(_, spec)| items(&spec["allowedUses"]).contains(&Value::from("LoadBalancer")));
    if pools.is_empty() {
        return;
    }
    for (name, spec) in pools {
        import.report_unknown(&name, spec, &KNOWN);
        let mut pool = Pool { name, addresses: text(&spec["cidr"]).into_iter().collect(), ..Pool::default() };
        pool.set("draining", is_true(&spec["disabled"]).filter(|disabled| *disabled));
        pool.set("autoAssign", (spec["assignmentMode"] == "Manual").then_some(false));
        import.add_pool(pool);
    }
    let mut controllers = of_kind("KubeControllersConfiguration").map(|each| &each.value["spec"]["controllers"]);
    let needs_request = controllers.any(|each| each["loadBalancer"]["assignIPs"] == "RequestedServicesOnly");
    import.leaves_status_allocator(&["calico"], !needs_request);
}
