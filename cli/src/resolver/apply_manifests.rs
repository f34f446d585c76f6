//! Applies the manifests in the simulator, so that the policy itself fills what is open in the lock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::json;
use vipam::{Family, ServiceKey, Simulator, names};

use super::lock::Lock;
use super::settle::Open;
use super::state::{Candidate, Resolution, State, left_out};
use crate::load::settings;
use crate::print::progress;

pub fn dry_run(state: &State, open: &Open, result: &mut Resolution) -> Result<()> {
    // Services that are placed or ask for an address go first, so that no pick gets in their way.
    let applied = state.in_order().filter(|(_, each)| each.manifest.is_some() || each.live.is_empty());
    let (placed, others): (Vec<_>, Vec<_>) =
        applied.partition(|(key, each)| result.lock.reservations.contains_key(key) || !each.requested.is_empty());
    let mut lock = result.lock.clone();
    lock.on_request.extend(placed.iter().flat_map(|(_, each)| &each.requested).map(ToString::to_string));
    let mut merged = lock.over(state.inputs.settings);
    // A substitute is not what the manifest names. The guard changes no address, and its range is not known here.
    json_patch::merge(&mut merged, &json!({"onConflict": "reject", "clusterIPGuard": false}));
    let mut cluster = state.running.clone();
    cluster.configure(settings::parse("the lock", &merged)?);
    let mut denied = apply_all(placed, &mut cluster, result);
    denied.extend(apply_all(others, &mut cluster, result));

    for key in &state.order {
        match (denied.get(key), open.get(key), cluster.service(key)) {
            (Some(denial), ..) => result.errors.push(format!("{key}: {denial}")),
            (None, Some(families), Some(service)) => {
                if service.live_addresses().is_empty() && !result.lock.reservations.contains_key(key) {
                    result.warnings.push(format!("{key} is not locked, since it gets no fixed address"));
                }
                for address in service.addresses().filter(|address| families.contains(&Family::of(*address))) {
                    match state.unfit(address) {
                        Some(why) => result.warnings.push(left_out(key, address, why)),
                        None => result.lock.extend(key, [address]),
                    }
                }
            }
            _ => {}
        }
    }
    cluster.configure(state.running.settings().clone());
    refuse_accidental_sharers(&cluster, result);
    refuse_unattested_handovers(state, result);
    Ok(())
}

/// Returns the denials that no retry cures. A Service may need another to come or to move first.
fn apply_all<'a>(
    mut pending: Vec<(&'a ServiceKey, &Candidate)>,
    cluster: &mut Simulator,
    result: &mut Resolution,
) -> BTreeMap<&'a ServiceKey, String> {
    loop {
        let mut denied = BTreeMap::new();
        for &(key, candidate) in progress("Planning", Some(pending.len())).wrap_iter(pending.iter()) {
            match cluster.apply(&candidate.manifest.clone().unwrap_or_else(|| cluster.object(key))) {
                Ok(admission) => result.warnings.extend(admission.warnings.iter().map(|text| format!("{key}: {text}"))),
                Err(refusal) => _ = denied.insert(key, refusal.message),
            }
        }
        if denied.len() == pending.len() {
            return denied;
        }
        pending.retain(|(key, _)| denied.contains_key(key));
    }
}

/// A reservation lets its owners share. Two branches that each lock a new Service can be merged into that.
fn refuse_accidental_sharers(without_lock: &Simulator, result: &mut Resolution) {
    let is_owner = |lock: &Lock, key, address| lock.has(key, address) || without_lock.owners(address).contains(key);
    for pair in without_lock.duplicates() {
        let (address, keys @ [first, second]) = (pair.address, pair.services.map(|service| service.key()));
        if keys.iter().any(|key| result.lock.has(key, address))
            && keys.iter().all(|key| is_owner(&result.lock, key, address))
        {
            let advice = format!("if they are to share it, give both one {}", names::SHARING_KEY);
            result.errors.push(format!("{second}: {address} is reserved for {first} too; {advice}"));
        }
    }
}

/// A reservation lets its owner take the place of another namespace's Service, so the owner's own word is not enough.
fn refuse_unattested_handovers(state: &State, result: &mut Resolution) {
    let in_git = || state.in_order().filter(|(_, candidate)| candidate.manifest.is_some());
    let known: BTreeSet<_> = in_git().map(|(key, _)| key).collect();
    for (key, candidate) in in_git() {
        let Some(other) = candidate.service.replaces_elsewhere().find(|other| !known.contains(other)) else { continue };
        let finding = format!("replaces {other}, which has no manifest here");
        if result
            .lock
            .entry(key)
            .any(|address| !state.inputs.old.has(key, address) && !candidate.live.contains(&address))
        {
            let advice = "if it is to have that address, rename the entry in the lock by hand";
            result.errors.push(format!("{key}: it {finding}; {advice}"));
        } else {
            result.warnings.push(format!("{key} {finding}; remove {} unless that one is to give way", names::REPLACES));
        }
    }
}
