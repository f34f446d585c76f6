//! The containers of other programs, with their flags and variables.

use serde_json::Value;

use super::document::{Document, items, text};

/// One container of a workload or a Pod.
#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub workload: &'a Document,
    spec: &'a Value,
}

pub fn containers(documents: &[Document]) -> impl Iterator<Item = Container<'_>> {
    documents.iter().flat_map(|workload| {
        let pod = if workload.is("", "Pod") { &workload.value } else { &workload.value["spec"]["template"] };
        items(&pod["spec"]["containers"]).iter().map(move |spec| Container { workload, spec })
    })
}

impl<'a> Container<'a> {
    pub fn name(self) -> &'a str {
        self.spec["name"].as_str().unwrap_or_default()
    }

    pub fn image(self) -> &'a str {
        self.spec["image"].as_str().unwrap_or_default()
    }

    /// Whether its image or its name has `program` in it.
    pub fn runs(self, program: &str) -> bool {
        self.image().contains(program) || self.name().contains(program)
    }

    pub fn is_scaled_to_zero(self) -> bool {
        self.workload.value["spec"]["replicas"] == 0
    }

    /// The values of `--name=value` and `--name value`. A flag without a value gives "true".
    pub fn flag(self, name: &str) -> Vec<String> {
        let arguments =
            [&self.spec["command"], &self.spec["args"]].into_iter().flat_map(items).filter_map(Value::as_str);
        let words: Vec<_> = arguments.flat_map(str::split_whitespace).collect();
        let value = |(index, word): (usize, &&str)| match word.strip_prefix("--")?.strip_prefix(name)? {
            "" => {
                Some(words.get(index + 1).copied().filter(|next| !next.starts_with('-')).unwrap_or("true").to_owned())
            }
            rest => Some(rest.strip_prefix('=')?.trim_matches(['"', '\'']).to_owned()),
        };
        words.iter().enumerate().filter_map(value).collect()
    }

    /// The value of an environment variable, if the object itself tells it.
    pub fn variable(self, name: &str) -> Option<String> {
        let entry = self.entry(name)?;
        match entry.get("valueFrom") {
            None => Some(text(&entry["value"]).unwrap_or_default()),
            Some(source) if source["fieldRef"]["fieldPath"] == "metadata.namespace" => self.workload.namespace(),
            Some(_) => None,
        }
    }

    /// Whether another object may set the variable.
    pub fn hides(self, name: &str) -> bool {
        match self.entry(name) {
            Some(_) => self.variable(name).is_none(),
            None => !items(&self.spec["envFrom"]).is_empty(),
        }
    }

    fn entry(self, name: &str) -> Option<&'a Value> {
        items(&self.spec["env"]).iter().rfind(|entry| entry["name"] == name)
    }
}
