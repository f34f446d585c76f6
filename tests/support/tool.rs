use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Manifest, Outcome, World};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A way to apply a manifest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    /// Flux and Helm 4 too.
    ServerSide,
    /// Argo CD too.
    ClientSide,
    Replace,
    Helm3,
}

/// The keys that lead to a value. Lists count as one value.
type Path = Vec<String>;

/// One Service, kept with one tool. It models what admission sees of each apply.
#[derive(Clone)]
pub struct Release {
    tool: Tool,
    last: BTreeMap<Path, Value>,
    /// What its entry in `managedFields` has.
    owned: BTreeSet<Path>,
    /// The values of the last manifest that it has sent no sign of.
    hidden: Vec<Path>,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::ServerSide, Self::ClientSide, Self::Replace, Self::Helm3];

    pub fn release(self) -> Release {
        Release { tool: self, last: BTreeMap::new(), owned: BTreeSet::new(), hidden: Vec::new() }
    }
}

impl Release {
    pub fn apply(&mut self, world: &mut World, manifest: &Manifest) -> Outcome {
        let stored = world.services.get(&manifest.key()).filter(|_| self.tool != Tool::Replace);
        let live = stored.map(|stored| leaves(&stored.0)).unwrap_or_default();
        let wanted = leaves(&manifest.0);
        // A patch makes its sender the owner only of what it changes.
        let is_owned = |path: &&Path| {
            self.tool == Tool::ServerSide || self.owned.contains(*path) || live.get(*path) != wanted.get(*path)
        };
        let owned: BTreeSet<_> = wanted.keys().filter(is_owned).cloned().collect();

        // `managedFields` has no values, so it does not show that a list has caught up with what vipam added to it.
        let catches_up = |path: &Path| {
            wanted[path].is_array()
                && live.get(path) == wanted.get(path)
                && self.last.get(path).is_some_and(|last| *last != wanted[path])
        };
        let is_hidden = |path: &&Path| {
            matches!(self.tool, Tool::Helm3 | Tool::ServerSide) && (!owned.contains(*path) || catches_up(path))
        };
        self.hidden = wanted.keys().filter(is_hidden).cloned().collect();

        let mut sent = stored.unwrap_or(manifest).clone();
        for path in self.last.keys().filter(|path| !wanted.contains_key(*path)) {
            sent = sent.merge(nested(path.iter().cloned(), Value::Null));
        }
        // With the last key that anybody owns, a server-side apply removes the whole map.
        for map in ["annotations", "labels"] {
            let has_keys =
                |paths: &BTreeMap<Path, Value>| paths.keys().any(|path| path.get(1).is_some_and(|key| key == map));
            if self.tool == Tool::ServerSide && has_keys(&self.last) && !has_keys(&wanted) {
                sent = sent.merge(json!({"metadata": {map: null}}));
            }
        }
        sent = sent.merge(manifest.0.clone());
        let outcome = world.replace(match self.tool {
            Tool::ServerSide => managed(sent, "kubectl", "Apply", &owned),
            Tool::ClientSide => sent.annotate(LAST_APPLIED, manifest.0.to_string()),
            Tool::Replace => managed(sent, "kubectl-replace", "Update", &owned),
            Tool::Helm3 => managed(sent, "helm", "Update", &owned),
        });
        if outcome.denial.is_none() {
            self.last = wanted;
            self.owned = owned;
        }
        outcome
    }

    /// Whether the last manifest has a value that the Service had already, and the tool has left no trace of that.
    pub fn hides(&self, key: &str) -> bool {
        self.hidden.iter().any(|path| path.last().is_some_and(|last| last == key))
    }
}

fn leaves(value: &Value) -> BTreeMap<Path, Value> {
    let Value::Object(fields) = value else { return [(Vec::new(), value.clone())].into() };
    let below = |(key, child): (&String, &Value)| {
        leaves(child).into_iter().map(|(path, leaf)| ([vec![key.clone()], path].concat(), leaf)).collect::<Vec<_>>()
    };
    fields.iter().flat_map(below).collect()
}

fn nested(path: impl DoubleEndedIterator<Item = String>, leaf: Value) -> Value {
    path.rev().fold(leaf, |value, key| json!({key: value}))
}

fn managed(service: Manifest, manager: &str, operation: &str, owned: &BTreeSet<Path>) -> Manifest {
    let mut fields = json!({});
    for path in owned {
        json_patch::merge(&mut fields, &nested(path.iter().map(|key| format!("f:{key}")), json!({})));
    }
    let mut managers = service.0["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    managers.retain(|other| other["manager"] != manager);
    managers.push(json!({"manager": manager, "operation": operation, "fieldsV1": fields}));
    service.merge(json!({"metadata": {"managedFields": managers}}))
}
