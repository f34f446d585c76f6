//! Imports point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Module = Vec<String>;

/// Each module below `folder` with its text.
fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = [parent, &[name.to_owned()]].concat();
        if path.is_dir() {
            read_modules(&path, &own, modules);
        } else {
            let module = if ["mod", "lib", "main"].contains(&name) { parent.to_vec() } else { own };
            modules.entry(module).or_default().push_str(&fs::read_to_string(path).unwrap());
        }
    }
}

/// The modules that each module of a crate imports. A parent imports its children.
fn imports(source: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    read_modules(Path::new(source), &[], &mut modules);
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, text) in &modules {
        let children =
            modules.keys().filter(|other| other.split_last().is_some_and(|(_, parent)| parent == &module[..]));
        let own = imports.entry(module.clone()).or_default();
        own.extend(children.cloned());
        let starts = ["use ", "pub use ", "pub(crate) use ", "pub(super) use "].map(|start| format!("\n{start}"));
        let statements = starts.iter().flat_map(|start| text.split(start.as_str()).skip(1));
        for statement in statements.map(|rest| rest.split_once(';').unwrap().0) {
            let (path, group) = statement.split_once("::{").unwrap_or((statement, ""));
            let mut words = path.split("::").map(str::to_owned);
            let mut base = match words.next().unwrap().as_str() {
                "crate" => Vec::new(),
                "self" => module.clone(),
                "super" => module[..module.len() - 1].to_vec(),
                _ => continue,
            };
            base.extend(words);
            for last in group.split(',').map(|item| item.trim_matches(|each: char| each.is_whitespace() || each == '}'))
            {
                let mut target = [&base[..], &[last.to_owned()]].concat();
                while !modules.contains_key(&target) {
                    target.pop();
                }
                own.insert(target);
            }
        }
    }
    imports
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    for source in ["src", "cli/src", "webhook/src", "policy/src"] {
        let mut left = imports(source);
        assert!(left.len() > 2);
        while let Some(leaf) = left.keys().find(|module| left[*module].iter().all(|other| !left.contains_key(other))) {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "in {source}, these are in a circle or import one: {:?}", left.keys());
    }
}

#[test]
fn each_layer_of_the_engine_imports_only_those_below_it() {
    let layer = |module: &Module| {
        let layers = ["model", "input", "cluster", "admit", "simulator"];
        module.first().map_or(layers.len(), |name| layers.iter().position(|layer| layer == name).unwrap())
    };
    for (module, imported) in imports("src") {
        for other in imported {
            assert!(layer(&other) <= layer(&module), "{module:?} imports {other:?}");
        }
    }
}

#[test]
fn an_import_counts_whatever_its_visibility() {
    let imports = imports("src");
    let module = |path: &str| path.split_terminator("::").map(str::to_owned).collect::<Module>();
    assert!(imports[&module("")].contains(&module("input::request")), "lib.rs has that in a `pub use`");
}

/// `Edit` keeps the stored Service to itself, so the request is the only other way to it.
#[test]
fn only_the_first_stage_reads_the_stored_service() {
    let mut modules = BTreeMap::new();
    read_modules(Path::new("src/admit"), &[], &mut modules);
    modules.retain(|_, text| text.contains(".previous"));
    assert!(!modules.is_empty() && modules.keys().all(|module| module.starts_with(&["edit".into()])));
}

#[test]
fn the_commands_are_apart_from_what_they_load_and_print() {
    for (module, imported) in imports("cli/src") {
        let is_in_commands = |module: &Module| module.starts_with(&["commands".into()]);
        assert!(module.is_empty() || is_in_commands(&module) || !imported.iter().any(is_in_commands), "{module:?}");
    }
}
