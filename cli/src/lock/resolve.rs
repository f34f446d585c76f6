//! From the old lock to the new one. It does no I/O.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;
use vipam::Settings;
use vipam::survey::Survey;

use super::candidates::{self, Candidate};
use super::file::{self, Lock};
use super::rehearse::rehearse;
use super::remarks::Remarks;
use super::review;
use super::settle::Settler;
use crate::documents::some_of;
use crate::repository::Repository;
use crate::settings;
use crate::world::World;

pub struct Inputs<'a> {
    /// The settings without the lock, as written and as read.
    pub own: &'a Value,
    pub plain: &'a Settings,
    pub old: &'a Lock,
    pub repository: &'a Repository,
    pub prunes: bool,
    pub sees_git: bool,
    pub sees_cluster: bool,
}

/// `world` has the settings with the old lock.
pub fn resolve(inputs: &Inputs, world: &mut World, remarks: &mut Remarks) -> Result<Lock> {
    let Inputs { own, old, repository, .. } = *inputs;
    let candidates = candidates::gather(&repository.services, world, remarks)?;
    let mut lock = old.clone();
    if inputs.prunes {
        prune(inputs, &candidates, &mut lock, remarks);
    }
    // An entry would hide a reservation that was written by hand.
    let by_hand = file::reservations(own);
    let texts = |key| old.entry(key).map(|address| address.to_string()).collect::<BTreeSet<_>>();
    let is_ours = |key| by_hand.get(key).is_none_or(|written| *written == texts(key));
    by_hand.keys().filter(|key| !is_ours(key)).for_each(|key| _ = lock.reservations.remove(key));
    let ours: Vec<_> = candidates.iter().filter(|candidate| is_ours(candidate.key())).collect();

    let plain = world.survey_under(inputs.plain)?;
    lock.on_request = on_request(inputs, &plain, remarks);
    let open = Settler { old, world, locked: &world.survey()?, plain: &plain }.settle(&ours, &mut lock, remarks);
    rehearse(&candidates, &open, own, world, &mut lock, remarks)?;

    review::hidden_pins(&candidates, &repository.pins, &world.survey()?, world, &mut lock, remarks);
    review::handovers(&candidates, old, &lock, remarks);
    world.settings = settings::parse("the lock", &lock.over(own))?;
    let locked = world.survey()?;
    review::sharers(&world.survey_under(inputs.plain)?, &locked, &lock, remarks);
    remarks.warnings.extend(locked.surprises());
    Ok(lock)
}

fn prune(inputs: &Inputs, candidates: &[Candidate], lock: &mut Lock, remarks: &mut Remarks) {
    let present: BTreeSet<_> = candidates.iter().map(Candidate::key).chain(&inputs.repository.skipped).collect();
    let gone: Vec<_> = lock.reservations.extract_if(.., |key, _| !present.contains(key)).map(|(key, _)| key).collect();
    if !gone.is_empty() && !inputs.sees_cluster {
        remarks.warn(format!("no manifest has {}; if a chart makes any of them, add --cluster", some_of(gone)));
    }
}

fn on_request(inputs: &Inputs, plain: &Survey, remarks: &mut Remarks) -> BTreeSet<String> {
    // Helm puts a later list in the place of an earlier one, so the lock repeats these.
    let by_hand = file::on_request(inputs.own);
    let pins = inputs.repository.pins.keys().filter(|address| plain.is_pooled(**address));
    let mut all = &pins.map(ToString::to_string).collect() | &by_hand;
    let left_over = &inputs.old.on_request - &all;
    // Only a repository can show that nothing asks for them any more.
    if !inputs.sees_git || !inputs.prunes {
        if inputs.sees_git && !left_over.is_empty() {
            remarks.warn(format!("nothing here asks for {}; --prune takes that off onRequest", some_of(&left_over)));
        }
        all.extend(left_over);
    }
    if all == by_hand { BTreeSet::new() } else { all }
}
