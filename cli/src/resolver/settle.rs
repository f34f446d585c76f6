//! The entries that follow from the old lock and the cluster, before any address is picked.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::{Family, ServiceKey, Simulator, joined, listed};

use super::state::{Candidate, Purpose, Resolution, State, left_out};

/// The families of each Service whose addresses are left to the policy.
pub type Open = BTreeMap<ServiceKey, Vec<Family>>;

/// Where one family of a Service's entry comes from.
enum Source {
    /// The old lock, or a pool's reservation.
    Kept(Vec<IpAddr>),
    /// The old lock, though that no longer fits the pools. Only the cluster can tell where the Service has gone.
    Stale(Vec<IpAddr>),
    /// The cluster.
    Live(Vec<IpAddr>),
    Open,
}

/// Rewrites the entry of each candidate that `has_entry` is true for. `locked` has the settings with the old lock.
pub fn settle(
    state: &State,
    locked: &Simulator,
    has_entry: impl Fn(&ServiceKey) -> bool,
    result: &mut Resolution,
) -> Open {
    let (mut open, mut adoptions) = (Open::new(), Vec::new());
    for (key, candidate) in state.in_order().filter(|(key, _)| has_entry(key)) {
        result.lock.reservations.remove(key);
        for family in Family::BOTH {
            let live = of_family(family, candidate.live.iter().copied());
            match source(state, locked, candidate, family) {
                Source::Kept(kept) => {
                    if !live.is_empty() && live != kept {
                        result.warnings.push(format!(
                            "{key} holds {}, but is locked to {}; delete its entry to keep what it has, or move it with \
                             `vipam reconcile --follow-settings`",
                            joined(live, ","),
                            joined(&kept, ",")
                        ));
                    }
                    result.lock.extend(key, kept);
                }
                Source::Stale(stale) => {
                    let advice = "once it has moved, lock with --cluster, or delete the entry";
                    result.warnings.push(format!("{key} has a stale entry; {advice}"));
                    result.lock.extend(key, stale);
                }
                Source::Live(addresses) => adoptions.extend(addresses.into_iter().map(|address| (key, address))),
                Source::Open => open.entry(key.clone()).or_default().push(family),
            }
        }
    }

    // Of two that cannot share an address, the older keeps it.
    adoptions.sort_by_key(|(key, _)| (state.running.created(key).is_none(), state.running.created(key), *key));
    let mut owners = result.lock.owners();
    for (key, address) in adoptions {
        let owners = owners.entry(address).or_default();
        match obstacle(state, key, address, owners) {
            Some(why) => result.warnings.push(left_out(key, address, &why)),
            None => {
                owners.push(key.clone());
                result.lock.extend(key, [address]);
            }
        }
    }
    open
}

fn source(state: &State, locked: &Simulator, candidate: &Candidate, family: Family) -> Source {
    let (service, old) = (&candidate.service, state.inputs.old);
    let entry = of_family(family, old.entry(service.key()));
    let live = of_family(family, candidate.live.iter().copied());
    let requested = of_family(family, candidate.requested.iter().copied());
    let inherited = of_family(family, service.replaces_here().flat_map(|other| old.entry(&other).collect::<Vec<_>>()));
    let is_usable = |addresses: &[IpAddr]| {
        !addresses.is_empty() && addresses.iter().all(|each| !locked.is_outside_named_pool(service, *each))
    };
    let are_fit = |addresses: &[IpAddr]| addresses.iter().all(|each| state.unfit(*each).is_none());

    if !requested.is_empty() {
        return match requested {
            _ if requested == entry => Source::Kept(entry),
            _ if requested.iter().all(|address| live.contains(address)) => Source::Live(requested),
            _ if entry.is_empty() && requested == inherited => Source::Kept(inherited),
            _ => Source::Open,
        };
    }
    match locked.reserved(service, family) {
        reserved if !reserved.is_empty() => Source::Kept(reserved),
        _ if is_usable(&live) && (entry.is_empty() || are_fit(&live)) => Source::Live(live),
        _ if is_usable(&entry) => Source::Stale(entry),
        _ if is_usable(&inherited) && are_fit(&inherited) => Source::Kept(inherited),
        _ => Source::Open,
    }
}

/// A reservation for two lets them share, so only Services that do so lawfully are written together.
fn obstacle(state: &State, key: &ServiceKey, address: IpAddr, in_lock: &[ServiceKey]) -> Option<String> {
    let in_settings = state.running.owners(address);
    if !in_settings.is_empty() && !in_settings.contains(key) {
        return Some(format!("is reserved for {}", listed(in_settings)));
    }
    if let Some(why) = state.unfit(address) {
        return Some(why.to_owned());
    }
    let as_stored = |key| state.running.service(key).unwrap_or(&state.candidates[key].service);
    in_lock.iter().find_map(|owner| {
        if !state.candidates.get(owner).is_some_and(|other| other.live.contains(&address)) {
            return (!state.candidates[key].service.replaces(owner)).then(|| format!("is locked for {owner}"));
        }
        let pair @ [service, other] = [as_stored(key), as_stored(owner)];
        let were_partners = matches!(state.inputs.purpose, Purpose::Import { are_partners } if are_partners(key, owner))
            && service.ports().is_disjoint(&other.ports());
        (!were_partners && state.running.are_rivals(address, pair))
            .then(|| format!("{owner} holds too, against the sharing rules"))
    })
}

fn of_family(family: Family, addresses: impl Iterator<Item = IpAddr>) -> Vec<IpAddr> {
    addresses.filter(|address| Family::of(*address) == family).collect::<BTreeSet<_>>().into_iter().collect()
}
