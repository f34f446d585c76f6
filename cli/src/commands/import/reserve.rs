//! The reservations and exclusions that keep today's addresses with their users.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result};
use vipam::{Availability, ServiceKey, Simulator, joined, listed};

use super::annotations;
use super::translate::protect::User;
use super::translate::{Import, Pool, protect};
use crate::load::documents::{Document, Packed, items, parse_service, strings};
use crate::load::repository::Repository;
use crate::load::settings;
use crate::resolver::{Inputs, Lock, Purpose, full_name, resolve};

/// Without `pin`, only those addresses are reserved that their holders could not get again otherwise.
pub fn and_exclude(mut repository: Repository, documents: &[Document], pin: bool, import: &mut Import) -> Result<()> {
    let Some(settings) = import.parsed() else {
        import.lose("nothing is excluded or reserved, because the settings have mistakes");
        return Ok(());
    };
    let mut running = Simulator::new(settings);
    let services = read_services(&repository.services, &mut running, import)?;
    if !pin {
        for (address, pins) in std::mem::take(&mut repository.pins).iter().filter(|(it, _)| running.is_pooled(**it)) {
            let asker = &pins[0].title;
            import.lose(format!("{address}, which {asker} asks for, may be assigned to another; use --pin"));
        }
    }
    // kube-vip's keys can neither exclude nor reserve.
    if import.settings.pools.is_empty() {
        return Ok(());
    }
    if services.names.is_empty() {
        import.lose("no LoadBalancer was read, so no address is kept for one; add them or use --cluster");
    }
    let mut users = protect::addresses(documents);
    // On a single node, a pool is often just that node's address.
    let is_shared_with_node =
        |address: &IpAddr, user: &User| matches!(user, User::Node(_)) && services.addresses.contains(address);
    for (address, user) in users.extract_if(.., |address, user| !is_shared_with_node(address, user)) {
        let pool = pools_with(address, &running, import).next();
        if let Some(pool) = pool {
            pool.exclude.push(address.to_string());
            import.change(&format!("{address} is excluded from the pools: {user}"));
        }
    }

    // What the old allocator has given to a Service that was not read would otherwise look free.
    let mut allocated = Lock::default();
    let unread = import.allocations.iter().filter(|(_, owner)| !services.names.contains(owner));
    unread.for_each(|(address, owner)| allocated.extend(owner, [*address]));
    let settings = serde_json::to_value(&import.settings)?;
    running.configure(settings::parse("the import", &settings)?);
    let empty = Simulator::new(running.settings().clone());
    let terms = &services.sharing_terms;
    let are_partners =
        &|one: &ServiceKey, other: &ServiceKey| terms.get(one).is_some_and(|it| terms.get(other) == Some(it));
    let inputs = Inputs {
        settings: &settings,
        old: &allocated,
        repository: &repository,
        purpose: Purpose::Import { are_partners },
    };
    let result = resolve(&inputs, running)?;
    import.losses.extend(result.errors.into_iter().chain(result.warnings.into_iter().filter(|_| pin)));

    for (address, owners) in result.lock.owners() {
        let need = if let Some(node) = users.get(&address) {
            Some(node.to_string())
        } else if allocated.has(&owners[0], address) {
            Some("its pool's status says that it has it".to_owned())
        } else if empty.availability(address) == Availability::OnRequest {
            Some("it is not assigned to anybody else".to_owned())
        } else if owners.iter().any(|owner| owner.namespace != owners[0].namespace && are_partners(owner, &owners[0])) {
            Some("sharing across namespaces needs a reservation or vipam.io/share-with here".to_owned())
        } else {
            None
        };
        need.iter()
            .for_each(|need| import.change(&format!("{address} is reserved for {}: {need}", joined(&owners, " and "))));
        for owner in owners.iter().filter(|_| pin || need.is_some()) {
            match pools_with(address, &empty, import).min_by_key(|pool| distance(pool, owner)) {
                Some(pool) if !empty.is_excluded(address) => {
                    pool.reservations.entry(full_name(owner)).or_default().push(address.to_string())
                }
                _ => import.lose(format!("the allocation of {address} to {owner}")),
            }
        }
    }
    if pin && !result.lock.on_request.is_empty() {
        let on_request: BTreeSet<IpAddr> =
            result.lock.on_request.iter().filter_map(|entry| entry.parse().ok()).collect();
        for address in &on_request {
            let places = repository.mentions.get(address).map_or_else(|| "a rendered object".into(), listed);
            import.change(&format!("{address} is given on request only: it stands in {places}"));
        }
        import.set("onRequest", serde_json::to_value(on_request)?);
    }
    Ok(())
}

/// The served Services.
#[derive(Default)]
struct Services {
    names: BTreeSet<ServiceKey>,
    /// What they have or ask for.
    addresses: BTreeSet<IpAddr>,
    sharing_terms: BTreeMap<ServiceKey, String>,
}

/// Stores those that a cluster has given an address, and says what each will lose.
fn read_services(all: &[Packed], running: &mut Simulator, import: &mut Import) -> Result<Services> {
    let mut services = Services::default();
    for document in all.iter().map(Packed::unpack).filter(|each| each.is_load_balancer()) {
        let (metadata, context) = (&document.value["metadata"], format!("{}: {}", document.origin, document.title()));
        let service = parse_service(&document.value).context(context)?;
        let (key, has, annotations) = (service.key(), service.live_addresses(), strings(&metadata["annotations"]));
        import.losses.extend(annotations::losses(key, &annotations));
        if !running.settings().serves(&service) || service.is_terminating() {
            continue;
        }
        let is_stored = !service.status().is_empty() || (metadata["creationTimestamp"].is_string() && !has.is_empty());
        if is_stored {
            running.store(&document.value)?;
        }
        let has_or_asks = &has | &service.peer_addresses().into_iter().collect();
        for &address in &has_or_asks {
            let (is_named, is_in_status) =
                (service.addresses().any(|own| own == address), service.status().contains(&address));
            let loss = match (running.is_pooled(address), is_named, is_in_status) {
                (false, ..) if import.settings.pools.is_empty() => continue,
                (false, true, _) if import.settings.keys.contains_key("outsidePools") => {
                    "which is in no pool, so a create that asks for it is denied"
                }
                (false, true, _) => "which is in no pool, so it is not pinned",
                (false, _, true) => "which is in no pool, so it keeps that only until it is created again",
                (false, ..) => "which is in no pool, so its annotation is passed over, and it is assigned another",
                (_, true, false) if !service.status().is_empty() => {
                    "which its status lacks; kube-vip goes by the name, so correct that first"
                }
                (_, false, false) if is_stored => "but has another address and keeps that",
                _ => continue,
            };
            import.lose(format!("Service {key} has or asks for {address}, {loss}"));
        }
        services.addresses.extend(has_or_asks);
        services.names.insert(key.clone());
        services.sharing_terms.extend(annotations::sharing_terms(&annotations).map(|terms| (key.clone(), terms)));
    }
    Ok(services)
}

fn pools_with<'a>(
    address: IpAddr,
    simulator: &'a Simulator,
    import: &'a mut Import,
) -> impl Iterator<Item = &'a mut Pool> {
    let names = simulator.pools_overlapping(address..=address);
    import.settings.pools.iter_mut().filter(move |pool| names.contains(&pool.name.as_str()))
}

/// kube-vip's namespaces can have one range with different interfaces, so the Service's own pool comes first.
fn distance(pool: &Pool, service: &ServiceKey) -> (bool, u8) {
    let distance = match pool.keys.get("namespaces") {
        Some(namespaces) if items(namespaces).contains(&service.namespace.as_str().into()) => 0,
        None => 1,
        Some(_) => 2,
    };
    (pool.keys.contains_key("draining"), distance)
}
