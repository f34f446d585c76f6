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
        if !self.is_still_contested(&task.action).await? {
            return Ok(Applied::Outdated);
        }
        let result = self.send(task, &patch, PatchParams::default()).await?;
        let (before, after) = (parse(&stored)?, parse(&result)?);
        let addresses = result["metadata"]["annotations"][names::ADDRESSES].as_str().unwrap_or_default().to_owned();
        // If a create took the same address meanwhile, the next round moves this Service again and not that one.
        self.granted.extend(gained(&before, &after).into_iter().map(|address| (task.key.clone(), address)));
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
        let (before, survey) = (parse(stored)?, world.survey()?);
        let mut problem = String::new();
        for attempt in 0..REHEARSALS {
            let result = self.send(task, patch, PatchParams::default().dry_run()).await?;
            let after = parse(&result)?;
            let same = |part: &str| result.pointer(part) == stored.pointer(part);
            let unseen = result["metadata"]["annotations"].get(names::REASSIGN).is_some();
            let idle = same("/metadata/annotations")
                && same("/spec")
                && (task.action != Action::Tidy || same("/metadata/labels"));

            if idle && let Some(explanation) = explain_idleness(world, stored, patch) {
                return Ok(Some(explanation));
            } else if idle || unseen {
                probe::policy_answers(&self.cluster, &world.settings).await?;
                problem =
                    "the policy left it as it was; check that it covers this namespace and has these settings".into();
            } else if let Some(rival) = survey.rival(&after, &gained(&before, &after)) {
                problem =
                    format!("the policy offers an address that {} holds; its list of Services is behind", rival.key());
            } else {
                return Ok(None);
            }
            tokio::time::sleep(FIRST_PAUSE * 2u32.pow(attempt)).await;
        }
        Ok(Some(Applied::Failed(problem)))
    }

    /// The patch's precondition covers only the loser, but the winner may have left since it was read.
    async fn is_still_contested(&self, action: &Action) -> Result<bool> {
        let Action::Yield { address, winner } = action else { return Ok(true) };
        let Some(found) = self.cluster.get(Kind::SERVICE, Some(&winner.namespace), &winner.name).await? else {
            return Ok(false);
        };
        let winner = parse(&found.value)?;
        Ok(found.value["spec"]["type"] == "LoadBalancer" && !winner.is_terminating() && has(&winner, *address))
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

fn has(service: &Service, address: IpAddr) -> bool {
    service.addresses().any(|own| own == address) || service.status().contains(&address)
}

fn gained(before: &Service, after: &Service) -> Vec<IpAddr> {
    after.addresses().filter(|address| !has(before, *address)).collect()
}

/// Asks the engine why a patch would change nothing. `None` if it would have given an address.
fn explain_idleness(world: &World, stored: &Value, patch: &Value) -> Option<Applied> {
    let mut sent = stored.clone();
    json_patch::merge(&mut sent, patch);
    let annotation = |object: &Value| object["metadata"]["annotations"][names::ADDRESSES].clone();
    Some(match world.review("reconcile", &sent, Some(stored)) {
        Verdict::Deny(denial) => Applied::Failed(denial),
        Verdict::Admit(admission)
            if admission.object.as_ref().is_some_and(|object| annotation(object) != annotation(stored)) =>
        {
            return None;
        }
        Verdict::Admit(admission) if !admission.warnings.is_empty() => Applied::Failed(admission.warnings.join("; ")),
        Verdict::Admit(_) if annotation(stored).is_null() => {
            Applied::Failed("spec.loadBalancerIP is not an address; correct or remove it".into())
        }
        Verdict::Admit(_) => Applied::Needless,
    })
}
