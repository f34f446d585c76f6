//! Reads a Git repository, or any files and folders, for the commands that take manifests.
//!
//! Two rules make that safe without knowing every tool:
//!
//! 1. Every address that stands in any file counts, whatever the file's syntax (`mentions.rs`).
//! 2. A Service has a name only if it was rendered: by `kubectl kustomize`, with what Flux and Argo CD add (`render.rs`).

mod kustomize;
mod mentions;
pub mod pins;
mod render;
mod roots;
mod syncs;
mod tree;
mod validity;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use vipam::{Simulator, listed, names};

use self::pins::Pin;
use self::render::{Object, Rendered};
use self::roots::Locator;
use self::tree::{File, Found, Tree};
pub use self::validity::refusal;
use super::documents::{Document, Packed, helm, normalised, pools, strings};
use super::files;
use super::files::real;
use super::simulator::add_from_file;
use crate::common::Common;
use crate::print::Console;

const LOAD_BALANCER: &str = r#""LoadBalancer""#;

#[derive(Default)]
pub struct Repository {
    /// Each with the namespace and name that it will have.
    pub services: Vec<Packed>,
    /// The other objects, and Helm values.
    pub others: Vec<Packed>,
    /// The files and lines where each address stands.
    pub mentions: BTreeMap<IpAddr, Vec<String>>,
    /// What something other than `services` will ask for.
    pub pins: BTreeMap<IpAddr, Vec<Pin>>,
    /// The LoadBalancers that may get another namespace, name or address than their files show.
    pub uncertain: Vec<Document>,
    /// Whether a kustomization did not build, so that any Service may be missing.
    pub is_incomplete: bool,
    /// The paths of the command line that gave no object at all.
    pub empty: Vec<String>,
    /// The LoadBalancers that are in `default` for want of any other word.
    assumed: BTreeSet<String>,
}

impl Repository {
    /// `namespace` is for manifests that get none in any other way. The addresses in `own_files` do not count.
    pub fn read(paths: &[PathBuf], own_files: &[PathBuf], namespace: Option<&str>, common: &Common) -> Result<Self> {
        let console = &common.console;
        let mut tree = Tree::read(paths, console)?;
        let locator = Locator::new(&mut tree, paths)?;
        let Rendered { objects, used, failures } = render::render(&tree, &locator, roots::find(&tree, &locator, paths));
        let mut repository = Self { is_incomplete: !failures.is_empty(), ..Self::default() };
        for (cause, folders) in failures {
            console
                .note("warning", &format!("{} did not build, so no name is taken from it: {cause}", listed(folders)));
        }
        let mut latest = BTreeMap::new();
        objects.into_iter().for_each(|object| repository.add(object, namespace, &mut latest, console));

        let own_files: BTreeSet<_> = own_files.iter().chain(&common.settings).map(|path| real(path)).collect();
        for file in tree.files.iter().filter(|file| !own_files.contains(&file.path)) {
            repository.add_text(file, used.contains(file.path.as_path()));
        }
        let has_object =
            |file: &File| file.is_kustomization() || file.documents.iter().any(|it| it.unpack().has_kind());
        let empty = paths.iter().filter(|path| !tree.below(&real(path)).any(has_object));
        repository.empty = empty.map(|path| files::origin(path)).collect();

        let unused =
            tree.files.iter().filter(|file| file.found != Found::Hidden && !used.contains(file.path.as_path()));
        repository.report(&unused.collect::<Vec<_>>(), console);
        Ok(repository)
    }

    /// Adds the Namespaces, ConfigMaps and whatever else a decision depends on.
    pub fn add_objects_to(&self, simulator: &mut Simulator, console: &Console) -> Result<()> {
        let objects = self.others.iter().map(Packed::unpack).filter(Document::has_kind);
        objects.into_iter().try_for_each(|document| add_from_file(simulator, document, console))
    }

    /// For commands that write names down: a reservation under the wrong one denies the real Service its address.
    pub fn warn_of_assumed_namespace(&self, console: &Console) {
        if !self.assumed.is_empty() {
            let names = listed(&self.assumed);
            console
                .note("warning", &format!("assumed the namespace \"default\" for {names}; if that is wrong, pass -n"));
        }
    }

    /// `latest` has the last manifest of each LoadBalancer, by its title.
    fn add(&mut self, object: Object, default: Option<&str>, latest: &mut BTreeMap<String, Packed>, console: &Console) {
        let Object { packed, namespace, is_certain } = object;
        let mut document = packed.unpack();
        if !document.is("", "Service") {
            self.add_pins(pins::find(&document, is_certain));
            let is_placed = document.is("", "ConfigMap") && document.namespace().is_none() && namespace.is_some();
            self.others.push(if is_placed {
                packed.with(&normalised(document, &namespace.unwrap_or_default()))
            } else {
                packed
            });
            return;
        }
        if !is_certain || is_template(&document) {
            self.add_pins(pins::find(&document, false));
            let r#type = &document.value["spec"]["type"];
            if *r#type == "LoadBalancer" || r#type.is_object() || r#type.to_string().contains('{') {
                self.uncertain.push(document);
            }
            return;
        }

        let namespace = document.namespace().or(namespace).or(default.map(str::to_owned));
        let unquoted = validity::unquoted(&document.value);
        document.value = normalised(document.clone(), namespace.as_deref().unwrap_or("default"));
        let (title, origin, packed) = (document.title(), &document.origin, packed.with(&document.value));
        let warn = |text: String| console.note("warning", &text);
        if document.is_load_balancer() && !document.name().is_empty() {
            self.assumed.extend(namespace.is_none().then(|| document.name()));
            match latest.insert(title.clone(), packed.clone()) {
                Some(earlier) if earlier.has_same_value(&packed) => return,
                Some(Packed { origin: earlier, .. }) if *earlier != **origin => {
                    warn(format!("{title} differs between {earlier} and {origin}; the later one counts"));
                }
                _ => {}
            }
        }
        // What a cluster has stored needs no proofreading.
        if document.value["metadata"]["uid"].is_null() {
            for typo in unquoted.into_iter().chain(validity::typos(&document.value)) {
                warn(format!("{origin}: {title} has {typo}, so kubectl apply refuses it"));
            }
        }
        self.services.push(packed);
    }

    fn add_text(&mut self, file: &File, is_used: bool) {
        for (address, line) in &file.mentions {
            self.mentions.entry(*address).or_default().push(format!("{}:{line}", file.origin));
        }
        if file.found == Found::Hidden {
            return;
        }
        self.add_pins(file.pins.clone());
        // Helm can be given values from anywhere, so nothing shows whether they are in use.
        for values in file
            .documents
            .iter()
            .filter(|each| !is_used && !file.is_kustomization() && !each.mentions(r#""apiVersion":"#))
        {
            self.add_pins(pins::find(&values.unpack(), false));
            self.others.push(values.clone());
        }
    }

    fn add_pins(&mut self, pins: Vec<(IpAddr, Pin)>) {
        pins.into_iter().for_each(|(address, pin)| self.pins.entry(address).or_default().push(pin));
    }

    /// Says what was left out. `unused` are the files that went into no object.
    fn report(&self, unused: &[&File], console: &Console) {
        const HOW: &str = "add --cluster, or pipe in what `helm template` or your tool renders";
        let warn = |names: Vec<String>, text: &dyn Fn(String) -> String| {
            if !names.is_empty() {
                console.note("warning", &text(listed(names)));
            }
        };
        let origins = |is_meant: &dyn Fn(&File) -> bool| {
            unused.iter().filter(|file| is_meant(file)).map(|file| file.origin.clone()).collect()
        };
        let matters = |packed: &Packed| {
            let document = packed.unpack();
            pools::is_pool(&document.value) || (document.is("", "Service") && packed.mentions(LOAD_BALANCER))
        };
        warn(origins(&|file| file.is_unreadable), &|files| format!("read only as text, since it is no YAML: {files}"));
        warn(origins(&|file| file.documents.iter().any(matters)), &|files| {
            format!("left out, since nothing here applies it: {files}; to count one, name it on the command line")
        });
        let uncertain = self.uncertain.iter().map(|service| format!("{} in {}", service.title(), service.origin));
        warn(uncertain.collect(), &|services| format!("cannot tell what will become of {services}; {HOW}"));

        let mut makers: Vec<_> =
            self.others.iter().map(|each| (!each.mentions(LOAD_BALANCER), each.unpack())).collect();
        makers.retain(|(is_silent, each)| {
            helm::is_release(each) || each.is_gateway() || !(*is_silent || each.has_kind())
        });
        makers.sort_by_key(|(is_silent, _)| *is_silent);
        warn(makers.iter().map(|(_, maker)| maker.title()).collect(), &|makers| {
            format!("a chart or a controller may make LoadBalancers that no file has, for {makers}; {HOW}")
        });
    }
}

/// Whether something that bears on its name or address has yet to be filled in. `{{ .Values.name }}` is valid YAML: a map.
fn is_template(service: &Document) -> bool {
    let (metadata, spec) = (&service.value["metadata"], &service.value["spec"]);
    let mut annotations = strings(&metadata["annotations"]);
    annotations.retain(|key, _| names::bears_on_addresses(key));
    let scalars = [&metadata["name"], &metadata["namespace"], &spec["type"], &spec["loadBalancerIP"]];
    let texts = scalars.into_iter().chain([&spec["externalIPs"], &spec["ports"]]).map(Value::to_string);
    scalars.iter().any(|value| value.is_object())
        || texts.chain(annotations.into_values()).any(|text| text.contains("${") || text.contains("{{"))
}
