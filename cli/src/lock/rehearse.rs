//! Fills what is open in the lock with the policy's answers.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use vipam::{Family, ServiceKey, Verdict};

use super::candidates::Candidate;
use super::file::Lock;
use super::remarks::Remarks;
use super::settle::Open;
use crate::output::progress;
use crate::world::World;
use crate::{claims, settings};

/// Applies each manifest to `world`: first those that are placed or name an address, so that no pick gets in their way.
pub fn rehearse(
    candidates: &[Candidate],
    open: &BTreeMap<ServiceKey, Open>,
    settings: &Value,
    world: &mut World,
    lock: &mut Lock,
    remarks: &mut Remarks,
) -> Result<()> {
    let has_entry = |candidate: &Candidate| lock.reservations.contains_key(candidate.key());
    let names_address = |candidate: &Candidate| open.get(candidate.key()).is_some_and(|open| !open.named.is_empty());
    let applied = candidates.iter().filter(|each| each.manifest.is_some() || each.live.is_empty());
    let (placed, others): (Vec<_>, Vec<_>) = applied.partition(|each| has_entry(each) || names_address(each));

    let mut with_names = lock.clone();
    with_names.on_request.extend(open.values().flat_map(|open| &open.named).map(ToString::to_string));
    let mut denied = BTreeMap::new();
    for (group, lock) in [(placed, &with_names), (others, &*lock)] {
        let mut merged = lock.over(settings);
        // A substitute is not what the manifest names. The guard changes no address, and its range is not known here.
        json_patch::merge(&mut merged, &json!({"onConflict": "reject", "clusterIPGuard": false}));
        world.settings = settings::parse("the lock", &merged)?;
        denied.extend(apply_all(group, world, remarks)?);
    }

    let survey = world.survey()?;
    for candidate in candidates {
        let key = candidate.key();
        match (denied.remove(key), open.get(key), world.snapshot.service(key)) {
            (Some(denial), ..) => remarks.deny(key, denial),
            (None, Some(open), Some(service)) => {
                if claims::addresses(service).is_empty() && !lock.reservations.contains_key(key) {
                    remarks.warn(format!("{key} is not locked, since it gets no fixed address"));
                }
                for address in service.addresses().filter(|address| open.families.contains(&Family::of(*address))) {
                    match claims::unfit(address, &survey) {
                        Some(why) => remarks.warn(format!("{key} is not locked to {address}, which {why}")),
                        None => lock.extend(key, [address]),
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns the denials that no retry cures. A Service may need another to come or to move first.
fn apply_all<'a>(
    mut pending: Vec<&'a Candidate>,
    world: &mut World,
    remarks: &mut Remarks,
) -> Result<BTreeMap<&'a ServiceKey, String>> {
    loop {
        let mut denied = BTreeMap::new();
        for &candidate in progress("Planning", Some(pending.len())).wrap_iter(pending.iter()) {
            denied.extend(apply(candidate, world, remarks)?.map(|denial| (candidate.key(), denial)));
        }
        if denied.len() == pending.len() {
            return Ok(denied);
        }
        pending.retain(|candidate| denied.contains_key(candidate.key()));
    }
}

/// Returns the denial.
fn apply(candidate: &Candidate, world: &mut World, remarks: &mut Remarks) -> Result<Option<String>> {
    let old = Some(world.object(candidate.key())).filter(Value::is_object);
    let object = candidate.manifest.as_ref().or(old.as_ref()).unwrap_or(&Value::Null);
    match world.review(&candidate.key().to_string(), object, old.as_ref()) {
        Verdict::Deny(denial) => Ok(Some(denial)),
        Verdict::Admit(admission) => {
            admission.warnings.iter().for_each(|warning| remarks.warn(format!("{}: {warning}", candidate.key())));
            if admission.found_no_node_port {
                // Each further search would visit every Service.
                world.settings.drop_node_port_guard();
            }
            world.store_over(admission.object.unwrap_or_else(|| object.clone()), old.as_ref()).map(|()| None)
        }
    }
}
