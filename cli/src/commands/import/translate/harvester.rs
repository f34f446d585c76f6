//! Harvester's IPPools.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::json;
use vipam::ServiceKey;

use super::result::{Import, Pool, Unknown};
use crate::load::documents::pools::HARVESTER as KIND;
use crate::load::documents::{Document, Scalar, strings};

/// Harvester leaves kube-vip's ConfigMap in place, with this annotation, when it has made pools of it.
pub const CONVERTED: &str = "loadbalancer.harvesterhci.io/after-conversion";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    ranges: Vec<Range>,
    selector: Selector,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Range {
    subnet: String,
    range_start: String,
    range_end: String,
    gateway: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selector {
    priority: Scalar<u32>,
    network: String,
    scope: Vec<Tenant>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tenant {
    namespace: String,
    project: String,
    guest_cluster: String,
}

pub fn translate(documents: &[Document], import: &mut Import) -> Result<()> {
    for (document, spec) in Document::specs::<Spec>(documents, KIND)? {
        let mut pool = Pool::new(document.name(), None);
        import.report_unknown(&pool.name, &spec.unknown, &["description"]);
        for range in spec.ranges {
            if add_range(&range, &mut pool).is_none() {
                import.lose(format!("pool {:?}: the range {}", pool.name, json!(range)));
            }
        }
        translate_selector(spec.selector, &mut pool, import);
        let allocation = |(address, owner): (String, String)| Some((address.parse().ok()?, ServiceKey::parse(&owner)?));
        import.allocations.extend(strings(document.at("/status/allocated")).into_iter().filter_map(allocation));
        if !strings(document.at("/status/allocatedHistory")).is_empty() {
            import.lose(format!("pool {:?}: status.allocatedHistory; the chart's `remember` does that job", pool.name));
        }
        import.add_pool(pool);
        import.scopes_become_boundaries();
        import.change("a LoadBalancer that uses DHCP is denied, unless a pool has 0.0.0.0");
        import.leaves_status_allocator(&[], true);
    }
    Ok(())
}

/// A range is all hosts of its subnet by default, and the first of those is the gateway.
fn add_range(range: &Range, pool: &mut Pool) -> Option<()> {
    let subnet: IpNet = range.subnet.trim().parse().ok()?;
    let mut hosts = subnet.hosts().filter(|host| *host != subnet.network() || subnet.network() == subnet.broadcast());
    let (first, last) = (hosts.next()?, subnet.hosts().next_back()?);
    let or =
        |text: &str, default: IpAddr| if text.trim().is_empty() { Some(default) } else { text.trim().parse().ok() };
    let (start, end, gateway) =
        (or(&range.range_start, first)?, or(&range.range_end, last)?, or(&range.gateway, first)?);
    let (start, end) = (start.min(end), start.max(end));
    pool.addresses.push(format!("{start}-{end}"));
    pool.exclude.extend((first != last && (start..=end).contains(&gateway)).then(|| gateway.to_string()));
    Some(())
}

fn translate_selector(Selector { priority, network, mut scope }: Selector, pool: &mut Pool, import: &mut Import) {
    let narrows = |name: &&String| !name.is_empty() && *name != "*";
    // An entry without a namespace matches none.
    scope.retain(|entry| !entry.namespace.is_empty());
    let namespaces: Option<Vec<_>> =
        scope.iter().map(|entry| Some(&entry.namespace).filter(narrows).cloned()).collect();
    pool.set("namespaces", namespaces.filter(|names| !names.is_empty()));

    // The global pool comes last, whatever its priority.
    let is_global = matches!(&scope[..], [only] if [&only.namespace, &only.project, &only.guest_cluster] == ["*"; 3]);
    pool.set("priority", if is_global { Some(-1) } else { Some(i64::from(priority.0)).filter(|it| *it > 0) });

    let mut others = scope.iter().flat_map(|entry| [&entry.project, &entry.guest_cluster]).chain([&network]);
    if scope.is_empty() {
        pool.set("autoAssign", false);
        import.change(&format!("pool {:?} has no scope, so it is only for a Service that names it", pool.name));
    } else if !is_global && others.any(|name| narrows(&name)) {
        import.lose(format!("pool {:?}: its network, projects and guest clusters; use a serviceSelector", pool.name));
    }
}
