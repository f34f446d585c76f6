//! Works out which address to reserve for which Service, for `vipam lock` and `vipam import`. It does no I/O.
//!
//! | Step | Does |
//! |---|---|
//! | `settle` | Keeps what the old lock has, and adopts what Services hold in the cluster. |
//! | `apply_manifests` | Applies the manifests in the simulator, for the addresses that are still open. |
//! | `pins` | Sees to it that no entry is in the way of a chart's pin. |
//!
//! Every other address of a pool that stands in the repository goes into `onRequest`.

mod apply_manifests;
mod lock;
mod pins;
mod settle;
mod state;

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use vipam::{ServiceKey, Simulator, listed};

pub use self::lock::{Lock, ON_REQUEST, RESERVATIONS, full_name};
use self::state::State;
pub use self::state::{Inputs, Purpose, Resolution};
use crate::load::settings;

/// `running` has the Services of the cluster, and the settings without the lock.
pub fn resolve(inputs: &Inputs, running: Simulator) -> Result<Resolution> {
    let Inputs { settings, old, purpose, .. } = *inputs;
    let mut result = Resolution { lock: old.clone(), ..Resolution::default() };
    let state = &State::gather(inputs, running, &mut result.errors, &mut result.warnings)?;
    if let Purpose::Lock { prunes: true, .. } = purpose {
        prune(state, &mut result);
    }
    // An entry would hide a reservation that was written by hand.
    let by_hand = Lock::of_settings(settings)?;
    let has_entry =
        |key: &ServiceKey| by_hand.reservations.get(key).is_none_or(|it| old.reservations.get(key) == Some(it));
    result.lock.reservations.retain(|key, _| has_entry(key));

    let mut locked = state.running.clone();
    locked.configure(settings::parse("the lock", &old.over(settings))?);
    let open = settle::settle(state, &locked, has_entry, &mut result);
    // None of these is to be picked. Once the entries are known, those that have one are taken out again.
    let found = found(state);
    result.lock.on_request = found.iter().map(ToString::to_string).chain(by_hand.on_request.clone()).collect();
    result.lock.on_request.extend(left_over(state, &found, &by_hand, &mut result.warnings));
    if let Purpose::Lock { .. } = purpose {
        apply_manifests::dry_run(state, &open, &mut result)?;
    }
    pins::square(state, &mut result);

    let owners = result.lock.owners();
    let is_reserved = |address: &IpAddr| owners.contains_key(address) || !state.running.owners(*address).is_empty();
    // A pin stays on request beside its entry. That is how a Service that is not in sight is known to ask for it.
    for address in found.iter().filter(|address| is_reserved(address) && !state.pins.contains_key(address)) {
        if !by_hand.has_on_request(*address) {
            result.lock.on_request.remove(&address.to_string());
        }
    }
    // Helm puts a later list in the place of an earlier one, so the lock repeats the user's own, unless it adds nothing.
    if result.lock.on_request == by_hand.on_request && found.iter().all(|address| !old.has_on_request(*address)) {
        result.lock.on_request.clear();
    }
    locked.configure(settings::parse("the lock", &result.lock.over(settings))?);
    result.warnings.extend(locked.settings_warnings());
    Ok(result)
}

/// The addresses in the repository that a pool could give out.
fn found(state: &State) -> BTreeSet<IpAddr> {
    let all = state.inputs.repository.mentions.keys().chain(state.pins.keys()).copied();
    all.filter(|address| state.running.is_pooled(*address) && !state.running.is_excluded(*address)).collect()
}

fn prune(state: &State, result: &mut Resolution) {
    // A prefix or a variable may be all that sets the real name apart from the one in the file.
    let uncertain: Vec<_> = state.inputs.repository.uncertain.iter().map(|service| service.name()).collect();
    let may_exist = |key: &ServiceKey| {
        let fits = |name: &String| key.name.contains(name.split(['$', '{']).next().unwrap_or_default());
        state.candidates.contains_key(key) || uncertain.iter().any(fits)
    };
    let gone: Vec<_> = result.lock.reservations.extract_if(.., |key, _| !may_exist(key)).map(|(key, _)| key).collect();
    if !gone.is_empty() && state.candidates.values().all(|candidate| candidate.live.is_empty()) {
        result.warnings.push(format!("no manifest has {}; if a chart makes any of them, add --cluster", listed(gone)));
    }
}

/// What the old lock has on request and nothing names any more. Only a repository can show that it may go.
fn left_over(state: &State, found: &BTreeSet<IpAddr>, by_hand: &Lock, warnings: &mut Vec<String>) -> BTreeSet<String> {
    let mut left = &state.inputs.old.on_request - &by_hand.on_request;
    left.retain(|entry| entry.parse().ok().is_none_or(|address| !found.contains(&address)));
    match state.inputs.purpose {
        Purpose::Lock { sees_git: true, prunes: true } => left.clear(),
        Purpose::Lock { sees_git: true, .. } if !left.is_empty() => {
            warnings.push(format!("nothing here names {}; --prune takes that off onRequest", listed(&left)));
        }
        _ => {}
    }
    left
}
