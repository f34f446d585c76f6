//! Harvester's IPPools.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;
use vipam::ServiceKey;

use super::result::{Import, Pool};
use crate::load::documents::pools::HARVESTER as KIND;
use crate::load::documents::{Document, is_true, items, strings, text};

pub fn translate(documents: &[Document], import: &mut Import) {
    for document in documents.iter().filter(|document| document.is(KIND.0, KIND.1)) {
        let spec = &document.value["spec"];
        let mut pool = Pool { name: document.name(), ..Pool::default() };
        import.report_unknown(&pool.name, spec, &["description", "ranges", "selector"]);
        for range in items(&spec["ranges"]) {
            if add_range(range, &mut pool).is_none() {
                import.losses.push(format!("pool {:?}: the range {range}", pool.name));
            }
        }
        translate_selector(&spec["selector"], &mut pool, import);
        let status = &document.value["status"];
        let allocation = |(address, owner): (String, String)| Some((address.parse().ok()?, ServiceKey::parse(&owner)?));
        import.allocations.extend(strings(&status["allocated"]).into_iter().filter_map(allocation));
        if !strings(&status["allocatedHistory"]).is_empty() {
            import
                .losses
                .push(format!("pool {:?}: status.allocatedHistory; the chart's `remember` does that job", pool.name));
        }
        import.add_pool(pool);
        import.scopes_become_boundaries();
        import.change("a LoadBalancer that uses DHCP is denied, unless a pool has 0.0.0.0");
        import.leaves_status_allocator(&[], true);
    }
}

/// Harvester leaves kube-vip's ConfigMap in place when it has made pools of it.
pub fn has_converted(config_map: &Document) -> bool {
    is_true(&config_map.value["metadata"]["annotations"]["loadbalancer.harvesterhci.io/after-conversion"]) == Some(true)
}

/// A range is all hosts of its subnet by default, and the first of those is the gateway.
fn add_range(range: &Value, pool: &mut Pool) -> Option<()> {
    let subnet: IpNet = text(&range["subnet"])?.trim().parse().ok()?;
    let mut hosts = subnet.hosts().filter(|host| *host != subnet.network() || subnet.network() == subnet.broadcast());
    let first = hosts.next()?;
    let last = subnet.hosts().next_back()?;
    let given = |key: &str, default: IpAddr| match text(&range[key]).filter(|text| !text.trim().is_empty()) {
        Some(text) => text.trim().parse::<IpAddr>().ok(),
        None => Some(default),
    };
    let (start, end, gateway) = (given("rangeStart", first)?, given("rangeEnd", last)?, given("gateway", first)?);
    let (start, end) = (start.min(end), start.max(end));
    pool.addresses.push(format!("{start}-{end}"));
    if first != last && (start..=end).contains(&gateway) {
        pool.exclude.push(gateway.to_string());
    }
    Some(())
}

fn translate_selector(selector: &Value, pool: &mut Pool, import: &mut Import) {
    let narrowed = |value: &Value| text(value).filter(|name| !name.is_empty() && name != "*");
    // An entry without a namespace matches none.
    let has_namespace = |entry: &&Value| text(&entry["namespace"]).is_some_and(|name| !name.is_empty());
    let scope: Vec<_> = items(&selector["scope"]).iter().filter(has_namespace).collect();
    let namespaces: Option<Vec<_>> = scope.iter().map(|entry| narrowed(&entry["namespace"])).collect();
    pool.set("namespaces", namespaces.filter(|names| !names.is_empty()));

    // The global pool comes last, whatever its priority.
    let is_global =
        matches!(scope[..], [only] if ["namespace", "project", "guestCluster"].iter().all(|key| only[key] == "*"));
    let priority = selector["priority"].as_u64().filter(|priority| *priority > 0);
    pool.set("priority", if is_global { Some(-1) } else { priority.and_then(|it| i64::try_from(it).ok()) });

    let others =
        scope.iter().flat_map(|entry| [&entry["project"], &entry["guestCluster"]]).chain([&selector["network"]]);
    if scope.is_empty() {
        pool.set("autoAssign", false);
        import.change(&format!("pool {:?} has no scope, so it is only for a Service that names it", pool.name));
    } else if !is_global && others.filter_map(narrowed).next().is_some() {
        import
            .losses
            .push(format!("pool {:?}: its network, projects and guest clusters; use a serviceSelector", pool.name));
    }
}
