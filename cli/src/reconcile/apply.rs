//! Sends one task's patch, and checks what came of it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use vipam::{Service, ServiceKey, Verdict, names};

use super::tasks::{Action, FINALIZER, Task};
use crate::cluster::{Cluster, Kind, call, code};
use crate::documents::items;
use crate::output::joined;
use crate::probe;
use crate::world::World;

/// How often, and how far apart, to ask again while the policy's cache lags behind the last patch.
const REHEARSALS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

pub enum Applied {
    Done(String),
    Failed(String),
    /// The Service changed or went away since it was read.
    Outdated,
    /// The policy has nothing to add, and nothing is wrong with that.
    Needless,
}

pub struct Patcher {
    cluster: Cluster,
    /// The addresses that these patches have got for Services.
    pub granted: BTreeSet<(ServiceKey, IpAddr)>,
}

impl Patcher {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, granted: BTreeSet::new() }
    }

    /// An error means that nothing further can be done, as when the policy has stopped answering.
    pub async fn apply(&mut self, world: &mut World, task: &Task) -> Result<Applied> {
        match self.attempt(world, task).await {
            Err(error) if matches!(code(&error), Some(404 | 409)) => Ok(Applied::Outdated),
            Err(error) if code(&error).is_some() => {
                probe::policy_answers(&self.cluster, &world.settings).await?;
                let text = error.to_string();
                Ok(Applied::Failed(
                    text.split_once("denied the request: ").map_or(text.as_str(), |(_, denial)| denial).to_owned(),
                ))
            }
            result => result,
        }
    }

    async fn attempt(&mut self, world: &mut World, task: &Task) -> Result<Applied> {
        let stored = world.objects[&task.key].clone();
        let reassign = |value: String| json!({"metadata": {"annotations": {names::REASSIGN: value}}});
        let (mut patch, for_policy) = match &task.action {
            Action::Report { advice, .. } => return Ok(Applied::Failed(advice.clone())),
            // An empty patch still passes through admission.
            Action::Migrate | Action::Adopt | Action::Assign => (json!({}), true),
            Action::Fill(_) | Action::Tidy => (reassign("none".into()), true),
            Action::Yield { address, .. } | Action::Drain { address, .. } => (reassign(address.to_string()), true),
            Action::RemoveFinalizer => {
                let others: Vec<_> =
                    items(&stored["metadata"]["finalizers"]).iter().filter(|each| *each != FINALIZER).collect();
                (json!({"metadata": {"finalizers": others}}), false)
            }
            Action::Publish(addresses) => {
                let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
                (json!({"status": {"loadBalancer": {"ingress": ingress}}}), false)
            }
        };
        patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();

        if for_policy && let Some(obstacle) = self.rehearse(world, task, &patch).await? {
            return Ok(obstacle);
        }
        let result = self.send(task, &patch, PatchParams::default()).await?;
        let (before, after) = (parse(&stored)?, parse(&result)?);
        let addresses = result["metadata"]["annotations"][names::ADDRESSES].as_str().unwrap_or_default().to_owned();
        let is_new =
            |address: &IpAddr| !before.addresses().any(|old| old == *address) && !before.status().contains(address);
        // If a create took the same address meanwhile, the next round moves this Service again and not that one.
        self.granted.extend(after.addresses().filter(is_new).map(|address| (task.key.clone(), address)));
        let unchanged = result["metadata"]["resourceVersion"] == stored["metadata"]["resourceVersion"];
        world.store(result)?;
        Ok(match &task.action {
            Action::Publish(published) => Applied::Done(joined(published, ",")),
            Action::RemoveFinalizer => Applied::Done("removed".into()),
            _ if unchanged => Applied::Outdated,
            _ => Applied::Done(addresses),
        })
    }

    /// Updates have no guard, so each is tried as a dry run first. Returns why it should not be sent.
    async fn rehearse(&self, world: &World, task: &Task, patch: &Value) -> Result<Option<Applied>> {
        let stored = &world.objects[&task.key];
        let (held, survey) = (parse(stored)?, world.survey()?);
        let mut obstacle = None;
        for attempt in 0..REHEARSALS {
            let result = self.send(task, patch, PatchParams::default().dry_run()).await?;
            let service = parse(&result)?;
            let new: Vec<_> = service
                .addresses()
                .filter(|address| !held.addresses().any(|old| old == *address) && !held.status().contains(address))
                .collect();
            let same = |part: &str| result.pointer(part) == stored.pointer(part);
            let ignored = result["metadata"]["annotations"].get(names::REASSIGN).is_some();

            obstacle = Some(
                if ignored
                    || (same("/metadata/annotations")
                        && same("/spec")
                        && (task.action != Action::Tidy || same("/metadata/labels")))
                {
                    match expectation(world, stored, patch) {
                        Err(outcome) if !ignored => return Ok(Some(outcome)),
                        _ => {
                            probe::policy_answers(&self.cluster, &world.settings).await?;
                            "the policy left it as it was; check that it covers this namespace and has these settings"
                                .to_owned()
                        }
                    }
                } else if let Action::Drain { pool, .. } = &task.action
                    && let Some(address) = new
                        .iter()
                        .find(|address| survey.pools_overlapping(**address..=**address).contains(&pool.as_str()))
                {
                    return Ok(Some(Applied::Failed(format!(
                        "an overlapping pool would give it {address}; exclude the range there"
                    ))));
                } else if let Some(rival) = survey.rival(&service, &new) {
                    format!("the policy offers an address that {} holds; its list of Services is behind", rival.key())
                } else {
                    return Ok(None);
                },
            );
            tokio::time::sleep(FIRST_PAUSE * 2u32.pow(attempt)).await;
        }
        Ok(obstacle.map(Applied::Failed))
    }

    async fn send(&self, task: &Task, patch: &Value, params: PatchParams) -> Result<Value> {
        let (api, name, patch) =
            (self.cluster.api(Kind::SERVICE, Some(&task.key.namespace)), &task.key.name, Patch::Merge(patch));
        let params = PatchParams { field_manager: Some("vipam".into()), ..params };
        let result = match task.action {
            Action::Publish(_) => call(api.patch_status(name, &params, &patch)).await?,
            _ => call(api.patch(name, &params, &patch)).await?,
        };
        Ok(Kind::SERVICE.document(&result).value)
    }
}

fn parse(object: &Value) -> Result<Service> {
    Ok(Service::from_json(&object.to_string())?)
}

/// Explains a patch that changed nothing, by asking the engine. `Ok` means that the engine would have given an address.
fn expectation(world: &World, stored: &Value, patch: &Value) -> Result<(), Applied> {
    let mut sent = stored.clone();
    json_patch::merge(&mut sent, patch);
    let annotation = |object: &Value| object["metadata"]["annotations"][names::ADDRESSES].clone();
    match world.review("reconcile", &sent, Some(stored)) {
        Verdict::Deny(denial) => Err(Applied::Failed(denial)),
        Verdict::Admit(admission)
            if admission.object.as_ref().is_some_and(|object| annotation(object) != annotation(stored)) =>
        {
            Ok(())
        }
        Verdict::Admit(admission) if !admission.warnings.is_empty() => {
            Err(Applied::Failed(admission.warnings.join("; ")))
        }
        Verdict::Admit(_) if annotation(stored).is_null() => {
            Err(Applied::Failed("spec.loadBalancerIP is not an address; correct or remove it".into()))
        }
        Verdict::Admit(_) => Err(Applied::Needless),
    }
}
