//! What `vipam reconcile` would achieve, with the engine in the place of the policy. It does no I/O.

use std::net::IpAddr;

use anyhow::Result;
use vipam::{ServiceKey, Simulator};

use super::observed::Observed;
use super::predict::{Prediction, gained, predict};
use super::scope::Scope;
use super::task::{Action, MAX_ROUNDS, Task};
use super::{tasks, together};
use crate::load::documents::parse_service;

/// A whole run.
pub struct Forecast {
    /// The cluster afterwards.
    pub simulator: Simulator,
    /// The tasks of every round that would succeed, each with its Service's address annotation afterwards.
    pub done: Vec<(Task, Option<String>)>,
    /// The tasks of the last round that would fail, each with the cause.
    pub failed: Vec<(Task, String)>,
}

impl Forecast {
    pub fn new(simulator: &Simulator, scope: &Scope) -> Result<Self> {
        let (mut simulator, mut observed) = (simulator.clone(), Observed::default());
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for _ in 0..MAX_ROUNDS {
            failed.clear();
            let before = done.len();
            for listed in tasks::list(&simulator, scope, &observed)? {
                for task in together::steps(&simulator, scope, &listed) {
                    match predict(&simulator, &task) {
                        Prediction::Changes(result) => {
                            let after = parse_service(&result)?;
                            let new = gained(&parse_service(&simulator.object(&task.key))?, &after);
                            observed.granted.extend(new.into_iter().map(|address| (task.key.clone(), address)));
                            simulator.store(&result)?;
                            done.push((task, after.annotation().map(str::to_owned)));
                        }
                        Prediction::Fails(cause) => failed.push((task, cause)),
                        Prediction::Needless => {}
                    }
                }
            }
            if done.len() == before {
                break;
            }
        }
        Ok(Self { simulator, done, failed })
    }

    pub fn yields(&self, service: &ServiceKey, address: IpAddr) -> bool {
        let is_it = |task: &Task| matches!(task.action, Action::Yield { address: left, .. } if left == address);
        self.done.iter().any(|(task, _)| task.key == *service && is_it(task))
    }

    /// Why `service` would not catch up.
    pub fn failure_to_catch_up(&self, service: &ServiceKey) -> Option<&str> {
        self.failure(service, |action| !matches!(action, Action::Report { .. }))
    }

    /// Why `service` would not leave `address`.
    pub fn failure_to_yield(&self, service: &ServiceKey, address: IpAddr) -> Option<&str> {
        self.failure(service, |action| action.disputed_address() == Some(address))
    }

    fn failure(&self, service: &ServiceKey, is_meant: impl Fn(&Action) -> bool) -> Option<&str> {
        self.failed.iter().find(|(task, _)| task.key == *service && is_meant(&task.action)).map(|(_, cause)| &**cause)
    }
}
