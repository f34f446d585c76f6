//! Reads manifests for `plan`, `lock` and `import`. It renders nothing, and names what it cannot resolve.

mod gaps;
mod kustomization;
mod placement;
mod tree;
mod validity;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use vipam::{ServiceKey, names};

use self::gaps::Gaps;
use self::placement::Placement;
use self::tree::Leaf;
pub use self::validity::refusal;
use crate::console::Console;
use crate::documents::{Document, Packed, normalised, pins, some_of, strings};
use crate::settings::looks_like_settings;
use crate::world::World;

#[derive(Default)]
pub struct Repository {
    /// Each with the namespace and name that it will have.
    pub services: Vec<Packed>,
    /// Those that have a variable where it matters.
    pub skipped: BTreeSet<ServiceKey>,
    pub others: Vec<Packed>,
    /// The documents in kustomizations' patch files.
    pub patches: Vec<Document>,
    /// The addresses that are asked for by something other than `services`, each with what that is.
    pub pins: BTreeMap<IpAddr, String>,
    /// The files that were found in a folder and have something that is no Kubernetes object.
    strays: BTreeSet<String>,
    /// The LoadBalancers that are in `default` for want of any other word.
    assumed: BTreeSet<String>,
}

impl Repository {
    /// `namespace` is for manifests that get none in any other way. `command` is the one that reads.
    pub fn read(paths: &[PathBuf], namespace: Option<&str>, command: &str, console: &Console) -> Result<Self> {
        let mut reader =
            Reader { repository: Self::default(), gaps: Gaps::default(), seen: BTreeMap::new(), namespace, console };
        tree::read(paths, console)?.into_iter().for_each(|leaf| reader.add(leaf));
        reader.gaps.report(command, console);
        Ok(reader.repository)
    }

    /// Adds the Namespaces, ConfigMaps and whatever else a decision depends on.
    pub fn furnish(&self, world: &mut World, console: &Console) -> Result<()> {
        if !self.strays.is_empty() {
            console.note("warning", &format!("skipped what is no manifest in {}", some_of(&self.strays)));
        }
        let documents = self.others.iter().map(Packed::unpack);
        for document in documents.filter(|document| document.has_kind() || !self.strays.contains(&document.origin)) {
            world.add_from_file(document, console)?;
        }
        world.finish_adding()
    }

    /// For commands that write names down: a reservation under the wrong one denies the real Service its address.
    pub fn warn_of_assumed_namespace(&self, console: &Console) {
        if !self.assumed.is_empty() {
            let names = some_of(&self.assumed);
            console
                .note("warning", &format!("assumed the namespace \"default\" for {names}; if that is wrong, pass -n"));
        }
    }
}

struct Reader<'a> {
    repository: Repository,
    gaps: Gaps,
    /// The latest manifest of each LoadBalancer, by its title.
    seen: BTreeMap<String, Packed>,
    namespace: Option<&'a str>,
    console: &'a Console,
}

impl Reader<'_> {
    fn add(&mut self, Leaf { file, kustomization, is_patch, is_unlisted, placements }: Leaf) {
        for packed in file.documents {
            let document = packed.unpack();
            if kustomization.is_some() || is_patch {
                self.find_pins(&document);
                self.repository.patches.extend(is_patch.then_some(document));
            } else if file.was_found && is_template(&document) {
                self.gaps.templates.insert(document.origin);
            } else if document.is("", "Service") && is_unlisted {
                self.gaps.unlisted.insert(document.origin);
            } else if document.is("", "Service") {
                placements.iter().for_each(|placement| self.add_service(&packed, document.clone(), placement));
            } else if document.has_kind() || !file.was_found || !looks_like_settings(&document.value) {
                let has_pins = self.find_pins(&document);
                self.gaps.look_into(&document, has_pins);
                self.repository
                    .strays
                    .extend((file.was_found && !document.has_kind()).then(|| document.origin.clone()));
                self.add_other(&packed, &document, &placements);
            }
        }
        kustomization.into_iter().for_each(|kustomization| self.gaps.look_at(kustomization));
    }

    fn add_other(&mut self, packed: &Packed, document: &Document, placements: &BTreeSet<Placement>) {
        let place = |placement: &Placement| {
            placement.of_surroundings(document).map_or_else(|| packed.clone(), |placed| packed.with(&placed))
        };
        let mut copies: Vec<_> = placements.iter().map(place).collect();
        copies.dedup_by(|one, other| one.has_same_value(other));
        self.repository.others.extend(copies);
    }

    fn add_service(&mut self, packed: &Packed, mut service: Document, placement: &Placement) {
        let (namespace, name) = (placement.namespace_of(&service), placement.name_of(&service));
        let unquoted = validity::unquoted(&service.value);
        if !service.name().is_empty() {
            service.value["metadata"]["name"] = name.into();
        }
        let is_assumed = namespace.is_none() && self.namespace.is_none();
        let namespace = namespace.as_deref().or(self.namespace).unwrap_or("default");
        service.value = normalised(service.clone(), namespace);
        if let Some(Value::Object(metadata)) = service.value.get_mut("metadata") {
            metadata.insert("namespace".into(), namespace.into());
        }

        let (title, origin) = (service.title(), &service.origin);
        let is_load_balancer = service.value["spec"]["type"] == "LoadBalancer";
        if has_variable(&service) {
            if is_load_balancer || service.value["spec"]["type"].to_string().contains("${") {
                self.find_pins(&service);
                self.gaps.unsubstituted.insert(title);
                self.repository.skipped.insert(ServiceKey { namespace: namespace.to_owned(), name: service.name() });
            }
            return;
        }
        let packed = packed.with(&service.value);
        if is_load_balancer && !service.name().is_empty() {
            self.repository.assumed.extend(is_assumed.then(|| service.name()));
            match self.seen.insert(title.clone(), packed.clone()) {
                Some(earlier) if earlier.has_same_value(&packed) => return,
                Some(Packed { origin: earlier, .. }) if *earlier != **origin => {
                    self.warn(format!("{title} differs between {earlier} and {origin}; the later one counts"));
                }
                _ => {}
            }
        }
        // What a cluster has stored needs no proofreading.
        if service.value["metadata"]["uid"].is_null() {
            for typo in unquoted.into_iter().chain(validity::typos(&service.value)) {
                self.warn(format!("{origin}: {title} has {typo}, so kubectl apply refuses it"));
            }
        }
        self.repository.services.push(packed);
    }

    /// Returns whether there are any.
    fn find_pins(&mut self, document: &Document) -> bool {
        let found = pins::find(document);
        for text in &found {
            match text.parse::<IpAddr>() {
                Ok(address) => _ = self.repository.pins.entry(address).or_insert_with(|| document.title()),
                Err(_) if text.contains("${") && !document.is("", "Service") => {
                    self.gaps.unsubstituted.insert(format!("{text} in {}", document.title()));
                }
                Err(_) => {}
            }
        }
        !found.is_empty()
    }

    fn warn(&self, text: String) {
        self.console.note("warning", &text);
    }
}

/// `{{ .Values.name }}` is valid YAML: a map.
fn is_template(document: &Document) -> bool {
    let Document { value, .. } = document;
    let parts = [&value["metadata"]["name"], &value["metadata"]["namespace"], &value["spec"]["type"]];
    parts.into_iter().any(|part| part.is_object() || part.as_str().is_some_and(|text| text.contains("{{")))
}

/// Whether Flux or `envsubst` has yet to fill in something that bears on its address.
fn has_variable(service: &Document) -> bool {
    let Document { value, .. } = service;
    let mut annotations = strings(&value["metadata"]["annotations"]);
    annotations.retain(|key, _| names::bears_on_addresses(key));
    let fields = ["type", "loadBalancerIP", "externalIPs", "ports"].map(|field| value["spec"][field].to_string());
    fields.into_iter().chain(annotations.into_values()).chain([service.title()]).any(|text| text.contains("${"))
}
