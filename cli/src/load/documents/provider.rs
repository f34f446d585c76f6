//! How kube-vip-cloud-provider is set up: by its ConfigMap and its Deployment, or by its chart's values.

use anyhow::{Result, bail};
use serde_json::Value;
use vipam::Labels;
use vipam::kube_vip::is_pool_key;
use vipam::names::DEFAULT_CLASS;

use super::document::{Document, is_true, strings, text};
use super::helm;
use super::workloads::containers;

/// The ConfigMap that it reads by default, and the one that its chart makes.
pub const USUAL_CONFIG_MAPS: [&str; 2] = ["kubevip", PROGRAM];
const PROGRAM: &str = "kube-vip-cloud-provider";

const CONFIG_MAP: &str = "KUBEVIP_CONFIG_MAP";
const NAMESPACE: &str = "KUBEVIP_NAMESPACE";
const ENABLE_CLASS: &str = "KUBEVIP_ENABLE_LOADBALANCERCLASS";
const CLASS: &str = "KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME";

/// What its workload or its chart's values say.
#[derive(Default)]
pub struct Provider {
    pub config_map: Option<String>,
    namespace: Option<String>,
    /// The chart's `cm.data`.
    own_data: Option<Labels>,
    /// If set, it serves this class and nothing else.
    pub class: Option<String>,
    /// Its variables whose values are in another object.
    pub hidden: Vec<&'static str>,
}

impl Provider {
    pub fn find(documents: &[Document]) -> Option<Self> {
        if let Some(container) = containers(documents).find(|container| container.runs(PROGRAM)) {
            let hidden = [CONFIG_MAP, NAMESPACE, ENABLE_CLASS, CLASS].into_iter().filter(|name| container.hides(name));
            let provider = Self::configured(|name| container.variable(name));
            let namespace = provider.namespace.clone().or_else(|| Some("kube-system".into()));
            return Some(Self { hidden: hidden.collect(), namespace, ..provider });
        }
        documents.iter().flat_map(helm::values).find_map(|values| Self::of_values(&values))
    }

    fn of_values(values: &Value) -> Option<Self> {
        let own_data = Some(strings(&values["cm"]["data"])).filter(has_pools);
        let enables_class = &values["enableloadbalancerClass"];
        let has_variable = strings(&values["extraEnv"]).keys().any(|name| name.starts_with("KUBEVIP_"));
        if own_data.is_none() && enables_class.is_null() && !has_variable {
            return None;
        }
        let variable = |name: &str| match (text(&values["extraEnv"][name]), name) {
            (None, CONFIG_MAP) => text(&values["configMapName"]),
            (None, NAMESPACE) => text(&values["namespaceOverride"]),
            (None, ENABLE_CLASS) => text(enables_class),
            (value, _) => value,
        };
        Some(Self { own_data, ..Self::configured(variable) })
    }

    fn configured(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let has_class = is_true(&variable(ENABLE_CLASS).into()) == Some(true);
        Self {
            config_map: variable(CONFIG_MAP),
            namespace: variable(NAMESPACE),
            class: has_class.then(|| variable(CLASS).unwrap_or_else(|| DEFAULT_CLASS.into())),
            ..Self::default()
        }
    }

    fn reads(&self, config_map: &Document) -> bool {
        let is_elsewhere = config_map.namespace().zip(self.namespace.as_ref()).is_some_and(|(its, own)| its != *own);
        config_map.name() == self.config_map.as_deref().unwrap_or(USUAL_CONFIG_MAPS[0]) && !is_elsewhere
    }
}

/// The keys that the provider goes by.
pub struct Keys<'a> {
    pub data: Labels,
    /// `None` if they are among its chart's values.
    pub config_map: Option<&'a Document>,
}

/// `None` if no document has any.
pub fn keys(documents: &[Document]) -> Result<Option<Keys<'_>>> {
    let provider = Provider::find(documents).unwrap_or_default();
    let candidates: Vec<_> = documents.iter().filter(|document| has_pool_keys(document)).collect();
    let read: Vec<_> = candidates.iter().copied().filter(|config_map| provider.reads(config_map)).collect();
    let is_charts = provider.config_map.as_deref().is_none_or(|name| name == PROGRAM);
    let config_map = match (provider.own_data, &read[..], &candidates[..], &provider.config_map) {
        (Some(data), read, ..) if is_charts || read.is_empty() => return Ok(Some(Keys { data, config_map: None })),
        (_, [only], ..) | (_, _, [only], None) => only,
        (_, _, [], _) => return Ok(None),
        (_, [], _, Some(name)) => bail!("{PROGRAM} reads the ConfigMap {name:?}, which is missing or has no pools"),
        _ => bail!("several ConfigMaps have kube-vip's keys; give only one, or add the provider's Deployment"),
    };
    Ok(Some(Keys { data: config_map.data(), config_map: Some(config_map) }))
}

pub fn has_pool_keys(document: &Document) -> bool {
    document.is("", "ConfigMap") && has_pools(&document.data())
}

fn has_pools(data: &Labels) -> bool {
    data.keys().any(|key| is_pool_key(key))
}
