//! The reservations and exclusions that keep today's addresses with their users.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::{Standing, Survey};
use vipam::{Service, Settings, Snapshot};

use super::protect::{self, User};
use super::result::{Import, Pool};
use super::sources::{LoadBalancer, Sources};
use crate::claims;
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
    keep_on_request(sources, pin, &survey, import);
    if import.settings.pools.is_empty() {
        return;
    }
    if sources.load_balancers.is_empty() {
        let loss = if pin {
            "no Service is pinned, because no LoadBalancer was read"
        } else {
            "no LoadBalancer was read, so no address is kept for one"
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
            Some("sharing across namespaces needs a reservation or vipam.io/share-with here".to_owned())
        } else {
            None
        };
        if !survey.is_pooled(address) {
            report_outsiders(address, &holders, import);
        } else if pin && sources.pins.contains_key(&address) && holders.iter().all(|it| it.service.status().is_empty())
        {
            // A reservation would shut out the Service that was not read, and onRequest keeps the address for both.
        } else if pin || need.is_some() {
            let owners = reserve(address, &holders, &survey, import);
            if let (Some(need), false) = (need, owners.is_empty()) {
                import.change(&format!("{address} is reserved for {}: {need}", owners.join(" and ")));
            }
        }
    }
    keep_allocations(sources, &survey, import);
}

/// Their Services have no name yet, so no reservation can keep these.
fn keep_on_request(sources: &Sources, pin: bool, survey: &Survey, import: &mut Import) {
    let pins: Vec<_> = sources.pins.iter().filter(|(address, _)| survey.is_pooled(**address)).collect();
    for (address, asker) in &pins {
        if pin {
            import.change(&format!("{address} is given on request only: {asker} asks for it"));
        } else {
            import.losses.push(format!("{address}, which {asker} asks for, may be assigned to another; use --pin"));
        }
    }
    if pin && !pins.is_empty() {
        import.set("onRequest", pins.iter().map(|(address, _)| address.to_string()).collect::<Vec<_>>());
    }
}

/// What the old allocator has given to a Service that was not read would otherwise look free.
fn keep_allocations(sources: &Sources, survey: &Survey, import: &mut Import) {
    for (address, owner) in std::mem::take(&mut import.allocations) {
        let names = survey.pools_overlapping(address..=address);
        let pool = import.settings.pools.iter_mut().find(|pool| names.contains(&pool.name.as_str()));
        match pool.filter(|_| claims::unfit(address, survey).is_none()) {
            _ if sources.load_balancers.contains_key(&owner) => {}
            Some(pool) => {
                pool.reservations.entry(owner.clone()).or_default().push(address.to_string());
                import.change(&format!("{address} is reserved for {owner}: its pool's status says that it has it"));
            }
            None => import.losses.push(format!("the allocation of {address} to {owner}")),
        }
    }
}

fn report_outsiders(address: IpAddr, holders: &[Holder], import: &mut Import) {
    let rejects = import.settings.keys.contains_key("outsidePools");
    for Holder { source, service } in holders {
        let outcome = if service.addresses().any(|own| own == address) {
            if rejects { "a create that asks for it is denied" } else { "it is not pinned" }
        } else if service.status().contains(&address) {
            "it keeps that only until it is created again"
        } else {
            "its annotation is passed over, and it is assigned another"
        };
        import
            .losses
            .push(format!("Service {} has or asks for {address}, which is in no pool, so {outcome}", source.key));
    }
}

/// Who has or asks for each address, the oldest first.
fn holders<'a>(
    sources: &'a Sources,
    settings: &Settings,
    pin: bool,
    import: &mut Import,
) -> BTreeMap<IpAddr, Vec<Holder<'a>>> {
    let mut oldest_first: Vec<_> = sources.load_balancers.values().collect();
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
    let (mut own, asked) = (claims::addresses(service), service.peer_addresses());
    if !service.status().is_empty() {
        for address in service.addresses().filter(|address| !service.status().contains(address)) {
            import.losses.push(format!(
                "Service {} names {address}, which its status lacks; kube-vip goes by the name, so correct that first",
                source.key
            ));
        }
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

/// MetalLB lets them by one key, and OpenELB by none.
fn share_across_namespaces<'a>(holders: &[Holder<'a>]) -> bool {
    let key = |holder: &Holder<'a>| {
        let mut annotations = holder.source.annotations.iter();
        let consents = |name: &str| name.ends_with("/allow-shared-ip") || name.starts_with("eip.");
        annotations.find(|(name, _)| consents(name)).map(|(name, key)| Some(key).filter(|_| !name.starts_with("eip.")))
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
    let (names, mut owners) = (survey.pools_overlapping(address..=address), Vec::new());
    for Holder { source, service } in holders {
        let pools = import.settings.pools.iter_mut().filter(|pool| names.contains(&pool.name.as_str()));
        if let Some(problem) = claims::obstacle(address, service, &owners, survey) {
            import.losses.push(format!("Service {} is not pinned to {address}, which {problem}", source.key));
        } else if let Some(pool) = pools.min_by_key(|pool| (is_draining(pool), distance(pool, service))) {
            pool.reservations.entry(source.key.clone()).or_default().push(address.to_string());
            owners.push(service);
        }
    }
    owners.iter().map(|owner| owner.key().to_string()).collect()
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
