//! The reservations and exclusions that keep today's addresses with their users.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Standing, Survey};
use vipam::{Service, Settings, Snapshot};

use super::protect::{self, User};
use super::result::{Import, Pool};
use super::sources::{LoadBalancer, Sources};
use crate::documents::items;

#[derive(Clone, Copy)]
struct Holder<'a> {
    source: &'a LoadBalancer,
    service: &'a Service,
}

/// Without `pin`, only those addresses are reserved that their holders could not get again otherwise.
pub fn and_exclude(sources: &Sources, pin: bool, import: &mut Import) {
    let (settings, empty) = (import.parsed(), Snapshot::default());
    let Some((settings, survey)) = settings.as_ref().and_then(|it| Some((it, Survey::new(it, &empty).ok()?))) else {
        return import.losses.push("nothing is excluded or reserved, because the settings have mistakes".into());
    };
    if import.settings.pools.is_empty() {
        return;
    }
    if !sources.has_services {
        let loss = if pin {
            "nothing is pinned, because no Services were read"
        } else {
            "no Services were read, so no address is kept for one"
        };
        import.losses.push(format!("{loss}; add them or use --cluster"));
    }

    let (mut holders, users) = (holders(sources, settings, pin, import), protect::addresses(&sources.documents));
    for (&address, user) in &users {
        if !matches!(user, User::Node(_)) || !holders.contains_key(&address) {
            exclude(address, user, &survey, import, &holders.remove(&address).unwrap_or_default());
        }
    }
    for (address, holders) in holders {
        let need = if let Some(User::Node(node)) = users.get(&address) {
            Some(format!("it is the address of node {node}"))
        } else if survey.standing(address) == Standing::OnRequest {
            Some("it is not assigned to anybody else".to_owned())
        } else if share_across_namespaces(&holders) {
            Some("MetalLB's sharing key does not reach across namespaces here".to_owned())
        } else {
            None
        };
        let is_pooled = !survey.pools_overlapping(address..=address).is_empty();
        if pin || (need.is_some() && is_pooled) {
            let owners = reserve(address, &holders, &survey, import);
            if let (Some(need), false) = (need, owners.is_empty()) {
                import.change(&format!("{address} is reserved for {}: {need}", owners.join(" and ")));
            }
        }
    }
}

/// Who has or asks for each address, the oldest first.
fn holders<'a>(
    sources: &'a Sources,
    settings: &Settings,
    pin: bool,
    import: &mut Import,
) -> BTreeMap<IpAddr, Vec<Holder<'a>>> {
    let mut oldest_first: Vec<_> = sources.load_balancers.iter().collect();
    oldest_first.sort_by_key(|source| &source.created);
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for source in oldest_first {
        match &source.parsed {
            Ok(service) if settings.serves(service) && !service.is_terminating() => {
                for address in addresses(source, service, import) {
                    holders.entry(address).or_default().push(Holder { source, service });
                }
            }
            Err(error) if pin => import.losses.push(format!("Service {} is not pinned: {error}", source.key)),
            _ => {}
        }
    }
    holders
}

/// Those that it has, or in a manifest, those that it asks for.
fn addresses(source: &LoadBalancer, service: &Service, import: &mut Import) -> BTreeSet<IpAddr> {
    let (mut own, asked): (BTreeSet<_>, _) = (service.addresses().collect(), service.peer_addresses());
    if !service.has_dynamic_address() {
        own.extend(service.status());
    }
    for address in asked {
        if own.iter().all(|own| own.is_ipv4() != address.is_ipv4())
            || service.peer_addresses().iter().any(|asked| own.contains(asked))
        {
            own.insert(address);
        } else {
            import
                .losses
                .push(format!("Service {} asks for {address}, but has another address and keeps that", source.key));
        }
    }
    own
}

fn share_across_namespaces<'a>(holders: &[Holder<'a>]) -> bool {
    let key = |holder: &Holder<'a>| {
        let mut annotations = holder.source.annotations.iter();
        annotations.find_map(|(name, value)| name.ends_with("/allow-shared-ip").then_some(value))
    };
    let namespace = |holder: &Holder<'a>| &holder.service.key().namespace;
    holders.iter().all(|holder| key(holder).is_some() && key(holder) == key(&holders[0]))
        && holders.iter().any(|holder| namespace(holder) != namespace(&holders[0]))
}

fn exclude(address: IpAddr, user: &User, survey: &Survey, import: &mut Import, holders: &[Holder]) {
    let names = survey.pools_overlapping(address..=address);
    let Some(pool) = import.settings.pools.iter_mut().find(|pool| names.contains(&pool.name.as_str())) else { return };
    pool.exclude.push(address.to_string());
    let user = match user {
        User::ControlPlane => "kube-vip announces the API server on it".to_owned(),
        User::Node(name) => format!("it is the address of node {name}"),
    };
    import.change(&format!("{address} is excluded from the pools: {user}"));
    for Holder { source, .. } in holders {
        import
            .losses
            .push(format!("Service {} is not pinned to {address}, which is excluded; give it another", source.key));
    }
}

/// Returns the Services that got it. Of two that cannot share it, that is the older.
fn reserve(address: IpAddr, holders: &[Holder], survey: &Survey, import: &mut Import) -> Vec<String> {
    let (names, mut ports, mut owners) = (survey.pools_overlapping(address..=address), BTreeSet::new(), Vec::new());
    for Holder { source, service } in holders {
        // A repository can have one Service in several folders.
        if owners.contains(&source.key) {
            continue;
        }
        let pools = import.settings.pools.iter_mut().filter(|pool| names.contains(&pool.name.as_str()));
        let problem = match pools.min_by_key(|pool| (is_draining(pool), distance(pool, service))) {
            None => "is in no pool",
            Some(pool) if is_draining(pool) => "is in a draining pool",
            _ if survey.standing(address) == Standing::Excluded => "is excluded",
            _ if !ports.is_disjoint(&service.ports()) => "is an older Service's, on the same port",
            Some(pool) => {
                pool.reservations.entry(source.key.clone()).or_default().push(address.to_string());
                ports.extend(service.ports());
                owners.push(source.key.clone());
                continue;
            }
        };
        import.losses.push(format!("Service {} is not pinned to {address}, which {problem}", source.key));
    }
    owners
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
