//! The variables that Flux fills in after it has built a kustomization.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::json;
use vipam::Labels;

use crate::load::documents::{Document, Packed, items, regex, strings, text};

/// `${NAME}` and `${NAME:=default}`. Two dollar signs keep it as it is.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r#"\$?\$\{(\w+)(?::?[=-]([^}"$]*))?\}"#));

/// The data of the ConfigMaps that are applied, by their titles.
pub type ConfigMaps = BTreeMap<String, Labels>;

/// The `postBuild` of a Flux Kustomization.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PostBuild {
    /// The titles of ConfigMaps and Secrets, the weakest first.
    from: Vec<String>,
    inline: Labels,
}

impl PostBuild {
    pub fn of(kustomization: &Document) -> Self {
        let post_build = &kustomization.value["spec"]["postBuild"];
        let namespace = kustomization.namespace().unwrap_or_default();
        let title = |source: &serde_json::Value| {
            Some(format!("{} {namespace}/{}", text(&source["kind"])?, text(&source["name"])?))
        };
        let from = items(&post_build["substituteFrom"]).iter().filter_map(title).collect();
        Self { from, inline: strings(&post_build["substitute"]) }
    }

    /// A variable that only the cluster can know, as from a Secret, stays as it is.
    pub fn fill(&self, document: &Packed, config_maps: &ConfigMaps) -> Packed {
        if *self == Self::default() || document.mentions(r#""kustomize.toolkit.fluxcd.io/substitute":"disabled""#) {
            return document.clone();
        }
        let sources: Vec<_> =
            self.from.iter().filter_map(|title| config_maps.get(title)).chain([&self.inline]).collect();
        let knows_all = sources.len() > self.from.len();
        let value = |found: &Captures| match sources.iter().rev().find_map(|data| data.get(&found[1])) {
            _ if found[0].starts_with("$$") => found[0].to_owned(),
            Some(value) => {
                let quoted = json!(value.replace('\n', "")).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            None => found.get(2).filter(|_| knows_all).map_or(&found[0], |default| default.as_str()).to_owned(),
        };
        document.edit(|json| -> Cow<str> { VARIABLE.replace_all(json, value) })
    }
}
