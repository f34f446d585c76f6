//! What today's Services need: annotations to rename, and reservations.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Standing, Survey};
use vipam::{Port, Service, Settings, Snapshot, names};

use super::result::{Import, Pool};
use crate::documents::{Document, items, normalised, strings};

const PREFIXES: [&str; 4] = ["metallb.io/", "metallb.universe.tf/", "lbipam.cilium.io/", "io.cilium/lb-ipam-"];
const RENAMES: [(&str, &str); 6] = [
    ("loadBalancerIPs", names::ADDRESSES),
    ("ips", names::ADDRESSES),
    ("address-pool", names::POOL),
    ("allow-shared-ip", names::SHARING_KEY),
    ("sharing-key", names::SHARING_KEY),
    ("sharing-cross-namespace", names::SHARE_WITH),
];

fn services(documents: &[Document]) -> impl Iterator<Item = (String, &Document)> {
    let key =
        |document: &Document| format!("{}/{}", document.namespace().as_deref().unwrap_or("default"), document.name());
    documents.iter().filter(|document| document.is("", "Service")).map(move |document| (key(document), document))
}

pub fn report_annotations(documents: &[Document], import: &mut Import) {
    let reads_annotations = import.settings.keys.contains_key("writeLoadBalancerIP");
    if reads_annotations && services(documents).next().is_none() {
        import
            .losses
            .push("no Services were read, so their annotations are unchecked; add them or use --cluster".into());
    }
    for (service, document) in services(documents) {
        for key in strings(&document.value["metadata"]["annotations"]).keys() {
            let Some(short) = PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) else { continue };
            let advice = match RENAMES.iter().find(|(old, _)| *old == short) {
                _ if short == "ip-allocated-from-pool" => continue,
                Some(("allow-shared-ip", new)) => {
                    format!("rename {key} to {new}, and across namespaces add {}", names::SHARE_WITH)
                }
                Some((_, new)) => format!("rename {key} to {new}"),
                None => format!("{key} has no counterpart"),
            };
            import.losses.push(format!("Service {service}: {advice}"));
        }
    }
}

/// Older Services go first, so that of two that cannot share an address, the older keeps it.
pub fn pin(documents: &[Document], import: &mut Import) {
    let settings = serde_json::to_string(&import.settings).ok().and_then(|json| Settings::parse(&json).ok());
    let empty = Snapshot::default();
    let Some((settings, survey)) =
        settings.as_ref().and_then(|settings| Some((settings, Survey::new(settings, &empty).ok()?)))
    else {
        return import.losses.push("nothing is pinned, because the settings have mistakes".into());
    };
    let mut holders: Vec<_> = services(documents).collect();
    holders.sort_by_key(|(_, document)| document.value["metadata"]["creationTimestamp"].as_str());
    if holders.is_empty() {
        import.losses.push("nothing is pinned, because no Services were read; add them or use --cluster".into());
    }

    let mut ports_in_use = BTreeMap::<IpAddr, BTreeSet<Port>>::new();
    for (key, document) in holders {
        let service = match Service::from_json(&normalised(document.clone(), "default").to_string()) {
            Ok(service) if settings.serves(&service) && !service.is_terminating() => service,
            Ok(_) => continue,
            Err(error) => {
                import.losses.push(format!("Service {key} is not pinned: {error}"));
                continue;
            }
        };
        let status = service.status().iter().copied().filter(|_| !service.has_dynamic_address());
        for address in service.addresses().chain(status).collect::<BTreeSet<_>>() {
            let (names, in_use) =
                (survey.pools_overlapping(address..=address), ports_in_use.entry(address).or_default());
            let pools = import.settings.pools.iter_mut().filter(|pool| names.contains(&pool.name.as_str()));
            let problem = match pools.min_by_key(|pool| (is_draining(pool), distance(pool, &service))) {
                None => "is in no pool",
                Some(pool) if is_draining(pool) => "is in a draining pool",
                _ if survey.standing(address) == Standing::Excluded => "is excluded",
                _ if !in_use.is_disjoint(&service.ports()) => "is an older Service's, on the same port",
                Some(pool) => {
                    pool.reservations.entry(key.clone()).or_default().push(address.to_string());
                    in_use.extend(service.ports());
                    continue;
                }
            };
            import.losses.push(format!("Service {key} is not pinned to {address}, which {problem}"));
        }
    }
}

fn is_draining(pool: &Pool) -> bool {
    pool.keys.contains_key("draining")
}

/// kube-vip's namespaces can have one range with different interfaces, so the Service's own pool comes first.
fn distance(pool: &Pool, service: &Service) -> u8 {
    match pool.keys.get("namespaces") {
        Some(namespaces) if items(namespaces).contains(&service.key().namespace.as_str().into()) => 0,
        None => 1,
        Some(_) => 2,
    }
}
