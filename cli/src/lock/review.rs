//! A reservation grants more than an address. These see to it that the lock grants nothing that nobody meant.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use vipam::survey::Survey;
use vipam::{Service, names};

use super::candidates::Candidate;
use super::file::Lock;
use super::remarks::Remarks;
use crate::world::World;

/// It lets its owners share. Two branches that each lock a new Service can be merged into that.
pub fn sharers(plain: &Survey, locked: &Survey, lock: &Lock, remarks: &mut Remarks) {
    for pair in plain.duplicates() {
        let keys @ [first, second] = pair.services.map(Service::key);
        let is_in_lock = keys.iter().any(|key| lock.entry(key).any(|address| address == pair.address));
        if is_in_lock && keys.iter().all(|key| locked.is_reserved_for(pair.address, key)) {
            let advice = format!("if they are to share it, give both one {}", names::SHARING_KEY);
            remarks.deny(second, format!("{} is reserved for {first} too; {advice}", pair.address));
        }
    }
}

/// It lets its owner take a stranger's place, so the owner's own word is not enough for one.
pub fn handovers(candidates: &[Candidate], old: &Lock, lock: &Lock, remarks: &mut Remarks) {
    let in_git = || candidates.iter().filter(|candidate| candidate.manifest.is_some());
    let known: BTreeSet<_> = in_git().map(Candidate::key).collect();
    for candidate in in_git() {
        let key = candidate.key();
        let is_new = |address| old.entry(key).all(|had| had != address) && !candidate.live.contains(&address);
        let Some(stranger) = candidate.service.replaces_elsewhere().find(|other| !known.contains(other)) else {
            continue;
        };
        let finding = format!("replaces {stranger}, which has no manifest here");
        if lock.entry(key).any(is_new) {
            let advice = "if it is to have that address, rename the entry in the lock by hand";
            remarks.deny(key, format!("it {finding}; {advice}"));
        } else {
            remarks.warn(format!("{key} {finding}; remove {} unless that one is to give way", names::REPLACES));
        }
    }
}

/// It shuts others out, such as a chart's Service that asks for the same address in order to share it.
pub fn hidden_pins(
    candidates: &[Candidate],
    pins: &BTreeMap<IpAddr, String>,
    survey: &Survey,
    world: &World,
    lock: &mut Lock,
    remarks: &mut Remarks,
) {
    let in_git = candidates.iter().filter(|candidate| candidate.manifest.is_some());
    let in_git: BTreeMap<_, _> = in_git.map(|candidate| (candidate.key(), &candidate.service)).collect();
    for (address, asker) in pins {
        let owners = lock.reservations.iter().filter(|(_, addresses)| addresses.contains(address));
        // An owner without a manifest may be the very Service that asks.
        let Some(owners) = owners.map(|(key, _)| in_git.get(key).copied()).collect::<Option<Vec<_>>>() else {
            continue;
        };
        match owners.iter().find(|owner| !survey.prospects(owner, &world.snapshot).named.contains(address)) {
            Some(owner) => remarks.warn(format!("{asker} asks for {address}, which is locked for {}", owner.key())),
            // They all ask for it, so onRequest is enough to keep it for them.
            None => owners.iter().for_each(|owner| lock.remove(owner.key(), *address)),
        }
    }
}
