//! MetalLB's IPAddressPools and AddressPools, and its ConfigMap from before 0.13, whose format Cilium's old BGP mode has too.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::{METALLB as KIND, OLD_METALLB as OLD_KIND};
use crate::load::documents::workloads::{Container, containers};
use crate::load::documents::{Document, Scalar, helm, items, read, split, text};

/// The resource from which MetalLB's operator installs it.
pub const OPERATOR: (&str, &str) = ("metallb.io", "MetalLB");

/// A pool becomes one copy for each pair of its selectors.
const MAX_COPIES: usize = 64;

/// The aliases are the names in the ConfigMap.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    name: Option<String>,
    /// A list, or text with commas.
    addresses: Value,
    cidr: Value,
    #[serde(alias = "auto-assign")]
    auto_assign: Option<Scalar<bool>>,
    service_allocation: Option<Allocation>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocation {
    /// Lower comes first, and 0 means none.
    priority: Scalar<u64>,
    namespaces: Vec<String>,
    namespace_selectors: Vec<Value>,
    service_selectors: Vec<Value>,
    #[serde(flatten)]
    unknown: Unknown,
}

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    let (mut pools, own_namespace) = (Vec::new(), own_namespace(documents));
    for pool in documents.iter().filter(|each| each.is(KIND.0, KIND.1) || each.is(OLD_KIND.0, OLD_KIND.1)) {
        match pool.namespace().zip(own_namespace.as_ref()).filter(|(its, own)| its != *own) {
            Some((_, own)) => import.lose(format!("{}, since MetalLB reads only the namespace {own}", pool.title())),
            None => pools.push(Spec { name: Some(pool.name()), ..pool.spec()? }),
        }
    }
    let is_current = !pools.is_empty();
    for document in documents {
        let legacy = legacy_pools(document);
        if is_current && !legacy.is_empty() {
            import
                .lose(format!("the pools in {}, which MetalLB does not read beside IPAddressPools", document.title()));
        } else {
            pools.extend(read::<Vec<Spec>>(&legacy.into())?);
        }
    }
    if pools.is_empty() {
        return Ok(());
    }
    let priorities: BTreeSet<_> =
        pools.iter().filter_map(|spec| Some(spec.service_allocation.as_ref()?.priority.0)).collect();
    pools.into_iter().for_each(|spec| translate_pool(spec, &priorities, import));

    let flags = containers(documents).filter(|each| each.runs("metallb")).flat_map(|each| each.flag("lb-class"));
    let in_values = documents.iter().filter(|each| each.value.to_string().contains("metallb") || !each.has_kind());
    let in_values = in_values.flat_map(helm::values).filter_map(|values| text(&values["loadBalancerClass"]));
    let operators = documents.iter().filter(|each| each.is(OPERATOR.0, OPERATOR.1));
    let in_operator = operators.filter_map(|each| text(each.at("/spec/loadBalancerClass")));
    match flags.chain(in_operator).chain(in_values).find(|class| !class.is_empty()) {
        Some(class) => import.leaves_status_allocator(&[&class], false),
        None => import.leaves_status_allocator(&[], true),
    }
    import
        .change("L2Advertisements, BGPAdvertisements and peers are about announcing, which is kube-vip's to configure");
    Ok(())
}

fn own_namespace(documents: &[Document]) -> Option<String> {
    let is_controller = |each: &Container| each.runs("metallb/controller") || each.runs("metallb-controller");
    let controller = containers(documents).find(is_controller)?;
    let named = controller.flag("namespace").pop().or_else(|| controller.variable("METALLB_NAMESPACE"));
    named.or_else(|| controller.workload.namespace())
}

/// The `address-pools` of a ConfigMap, of a file that is to become one, or of the chart's `configInline`.
pub fn legacy_pools(document: &Document) -> Vec<Value> {
    let mut configs = helm::values(document);
    configs.extend(configs.clone().iter().filter_map(|values| helm::embedded(&values["configInline"])));
    if document.is("", "ConfigMap") {
        configs.extend(["config", "config.yaml"].iter().filter_map(|key| helm::embedded(&document.at("/data")[key])));
    }
    configs.iter().flat_map(|config| items(&config["address-pools"])).cloned().collect()
}

fn translate_pool(spec: Spec, priorities: &BTreeSet<u64>, import: &mut Import) {
    let written = if spec.addresses.is_null() { &spec.cidr } else { &spec.addresses };
    let entries: Vec<_> = items(written).iter().chain([written]).filter_map(text).collect();
    let mut pool = Pool::new(spec.name.unwrap_or_else(|| "default".into()), entries.iter().flat_map(|it| split(it)));
    let irrelevant = ["protocol", "avoidBuggyIPs", "avoid-buggy-ips", "bgpAdvertisements", "bgp-advertisements"];
    import.report_unknown(&pool.name, &spec.unknown, &irrelevant);
    pool.set("autoAssign", spec.auto_assign.filter(|assigns| !assigns.0).map(|_| false));
    let Some(allocation) = spec.service_allocation else { return import.add_pool(pool) };

    import.report_unknown(&pool.name, &allocation.unknown, &[]);
    // Any pool with a serviceAllocation comes before those without.
    pool.set("priority", 1 + priorities.range(allocation.priority.0..).filter(|_| allocation.priority.0 > 0).count());
    pool.set("namespaces", Some(allocation.namespaces).filter(|names| !names.is_empty()));

    // MetalLB's selector lists mean "any of", which takes one pool for each. Overlapping pools are safe.
    let any_of = |selectors: Vec<Value>| if selectors.is_empty() { vec![Value::Null] } else { selectors };
    let (namespaces, services) = (any_of(allocation.namespace_selectors), any_of(allocation.service_selectors));
    let copies = namespaces.len() * services.len();
    if copies > MAX_COPIES {
        import.lose(format!("pool {:?}: all but the first {MAX_COPIES} of its {copies} pairs of selectors", pool.name));
    }
    if copies > 1 {
        import.change(&format!(
            "pool {:?} is now one pool for each of its selectors; MetalLB's annotation finds the one that matches",
            pool.name
        ));
    }
    for (namespace, service) in namespaces
        .iter()
        .flat_map(|namespace| services.iter().map(move |service| (namespace, service)))
        .take(MAX_COPIES)
    {
        let mut copy = pool.clone();
        copy.set("namespaceSelector", namespace.clone());
        copy.set("serviceSelector", service.clone());
        import.add_pool(copy);
    }
}
