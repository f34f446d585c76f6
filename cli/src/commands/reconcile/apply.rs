//! Not every update has a guard, and the policy's list of Services may be behind. So each patch is tried as a dry run
//! first, and is sent alone, with the Service's `resourceVersion` as a precondition.

use std::time::Duration;

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use vipam::{Simulator, joined, names};

use super::observed::Observed;
use super::predict::{Prediction, gained, has, predict};
use super::scope::Scope;
use super::task::{Action, Task};
use super::together;
use crate::commands::probe;
use crate::load::cluster::{Cluster, Kind, call, code};
use crate::load::documents::{metadata, parse_service};

/// How often, and how far apart, to ask again while the policy's cache lags behind the last patch.
const DRY_RUNS: u32 = 6;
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
    pub observed: Observed,
}

impl Patcher {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, observed: Observed::default() }
    }

    /// Carries out `task`, and moves its Service's sharers along. An error means that nothing further can be done, as
    /// when the policy has stopped answering.
    pub async fn run(
        &mut self,
        simulator: &mut Simulator,
        scope: &Scope<'_>,
        task: &Task,
    ) -> Result<Vec<(Task, Applied)>> {
        let mut results = Vec::new();
        for step in together::steps(simulator, scope, task) {
            // The sharers stay if the first Service does.
            if matches!(results.first(), None | Some((_, Applied::Done(_)))) {
                let applied = self.apply(simulator, &step).await?;
                results.push((step, applied));
            }
        }
        Ok(results)
    }

    async fn apply(&mut self, simulator: &mut Simulator, task: &Task) -> Result<Applied> {
        match self.attempt(simulator, task).await {
            Err(error) if matches!(code(&error), Some(404 | 409)) => Ok(Applied::Outdated),
            // The guard of its new address: another request has just taken that.
            Err(error) if error.to_string().contains("port is already allocated") => Ok(Applied::Outdated),
            Err(error) if code(&error).is_some() => {
                probe::policy_answers(&self.cluster, simulator.settings()).await?;
                let text = error.to_string();
                Ok(Applied::Failed(
                    text.split_once("denied the request: ").map_or(text.as_str(), |(_, denial)| denial).to_owned(),
                ))
            }
            result => result,
        }
    }

    async fn attempt(&mut self, simulator: &mut Simulator, task: &Task) -> Result<Applied> {
        if let Action::Report { advice, .. } = &task.action {
            return Ok(Applied::Failed(advice.clone()));
        }
        let stored = simulator.object(&task.key);
        let mut patch = task.patch(&stored);
        if task.action == Action::ReleaseFields {
            // The stored copy has only a part of each entry, and the patch sends them all.
            let whole = call(self.cluster.api(Kind::SERVICE, Some(&task.key.namespace)).get(&task.key.name)).await?;
            patch = task.patch(&serde_json::to_value(whole)?);
        }
        let version = metadata(&stored).resource_version;
        json_patch::merge(&mut patch, &json!({"metadata": {"resourceVersion": version}}));

        if task.action.needs_the_policy()
            && let Some(obstacle) = self.dry_run(simulator, task, &patch).await?
        {
            return Ok(obstacle);
        }
        if !self.is_still_contested(&task.action).await? {
            return Ok(Applied::Outdated);
        }
        let result = self.send(task, &patch, PatchParams::default()).await?;
        let (before, after) = (parse_service(&stored)?, parse_service(&result)?);
        let addresses = after.annotation().unwrap_or_default().to_owned();
        // If a create took the same address meanwhile, the next round moves this Service again and not that one.
        let granted = gained(&before, &after).into_iter().map(|address| (task.key.clone(), address));
        self.observed.granted.extend(granted);
        let unchanged = metadata(&result).resource_version == version;
        simulator.store(&result)?;
        Ok(match &task.action {
            Action::Publish(published) => Applied::Done(joined(published, ",")),
            Action::RemoveFinalizer => Applied::Done("removed".into()),
            _ if unchanged => Applied::Outdated,
            _ => Applied::Done(addresses),
        })
    }

    /// Not every update has a guard, so each is tried as a dry run first. Returns why it should not be sent.
    async fn dry_run(&self, simulator: &Simulator, task: &Task, patch: &Value) -> Result<Option<Applied>> {
        let stored = &simulator.object(&task.key);
        let before = parse_service(stored)?;
        let mut problem = String::new();
        for attempt in 0..DRY_RUNS {
            let result = self.send(task, patch, PatchParams::default().dry_run()).await?;
            let after = parse_service(&result)?;
            let unseen = metadata(&result).annotations.is_some_and(|all| all.contains_key(names::REASSIGN));
            let idle = !task.action.has_effect(stored, &result);

            // The engine here tells a policy that has nothing to do from one that is not doing it.
            if idle {
                match predict(simulator, task) {
                    Prediction::Changes(_) => {}
                    Prediction::Fails(cause) => return Ok(Some(Applied::Failed(cause))),
                    Prediction::Needless => return Ok(Some(Applied::Needless)),
                }
            }
            if idle || unseen {
                probe::policy_answers(&self.cluster, simulator.settings()).await?;
                problem =
                    "the policy left it as it was; check that it covers this namespace and has these settings".into();
            } else if let Action::Accompany { with, .. } = &task.action
                && !gained(&before, &after).iter().any(|new| simulator.service(with).is_some_and(|it| has(it, *new)))
            {
                problem = format!("the policy does not offer it the address of {with}");
            } else if let Some(rival) = simulator.rival(&after, &gained(&before, &after)) {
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
        let winner = parse_service(&found.value)?;
        Ok(winner.is_load_balancer() && !winner.is_terminating() && has(&winner, *address))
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
