//! Other programs are configured by the flags and variables of their containers, so that is where vipam looks.

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar};
use serde::Deserialize;

use super::document::{Document, read};

/// One container of a workload or a Pod.
pub struct Container<'a> {
    pub workload: &'a Document,
    pub is_scaled_to_zero: bool,
    /// The workload's controller has found none of its Pods ready.
    pub has_no_ready_pod: bool,
    spec: ContainerSpec,
}

/// What a Pod, a Deployment, a StatefulSet and a DaemonSet have of interest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Workload {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: String,
    template: Option<Box<Workload>>,
    containers: Vec<ContainerSpec>,
}

/// Only these fields, so that a placeholder in another one does not hide the container.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerSpec {
    name: String,
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<EnvVar>,
    env_from: Vec<EnvFromSource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<u64>,
    #[serde(alias = "numberReady")]
    ready_replicas: u32,
}

pub fn containers(documents: &[Document]) -> impl Iterator<Item = Container<'_>> {
    documents.iter().filter(|document| document.is_workload()).flat_map(|workload| {
        let Workload { spec, status } = read(&workload.value).unwrap_or_default();
        let is_scaled_to_zero = spec.replicas == "0";
        let has_no_ready_pod =
            spec.template.is_some() && status.observed_generation.is_some() && status.ready_replicas == 0;
        let all = spec.template.map_or(spec.containers, |pod| pod.spec.containers);
        all.into_iter().map(move |spec| Container { workload, is_scaled_to_zero, has_no_ready_pod, spec })
    })
}

impl Container<'_> {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn image(&self) -> &str {
        &self.spec.image
    }

    /// Whether its image or its name has `program` in it.
    pub fn runs(&self, program: &str) -> bool {
        self.image().contains(program) || self.name().contains(program)
    }

    /// The values of `--name=value` and `--name value`. A flag without a value gives "true".
    pub fn flag(&self, name: &str) -> Vec<String> {
        let arguments = self.spec.command.iter().chain(&self.spec.args);
        let words: Vec<_> = arguments.flat_map(|argument| argument.split_whitespace()).collect();
        let value = |(index, word): (usize, &&str)| match word.strip_prefix("--")?.strip_prefix(name)? {
            "" => Some(words.get(index + 1).filter(|next| !next.starts_with('-')).unwrap_or(&"true").to_string()),
            rest => Some(rest.strip_prefix('=')?.trim_matches(['"', '\'']).to_owned()),
        };
        words.iter().enumerate().filter_map(value).collect()
    }

    /// The value of an environment variable, if the object itself tells it.
    pub fn variable(&self, name: &str) -> Option<String> {
        let entry = self.entry(name)?;
        match &entry.value_from {
            None => Some(entry.value.clone().unwrap_or_default()),
            Some(source) if source.field_ref.as_ref()?.field_path == "metadata.namespace" => self.workload.namespace(),
            Some(_) => None,
        }
    }

    /// Whether another object may set the variable.
    pub fn hides(&self, name: &str) -> bool {
        match self.entry(name) {
            Some(_) => self.variable(name).is_none(),
            None => !self.spec.env_from.is_empty(),
        }
    }

    fn entry(&self, name: &str) -> Option<&EnvVar> {
        self.spec.env.iter().rfind(|entry| entry.name == name)
    }
}
