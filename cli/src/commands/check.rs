//! `vipam check`. Invalid settings stop a policy-server, so this finds every mistake before they are installed.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use vipam::Settings;

use crate::common::{Common, Outcome};
use crate::load::settings;
use crate::load::settings::Values;
use crate::print::{labelled, safe};

#[derive(clap::Args)]
pub struct Args {
    /// Plain settings, Helm values, a ClusterAdmissionPolicy or kube-vip's ConfigMap; - for standard input. Several are
    /// merged as Helm does
    #[arg(required_unless_present = "settings", value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Default, Serialize)]
struct Report {
    valid: bool,
    mistakes: Vec<String>,
    warnings: Vec<String>,
}

pub fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let paths = if args.files.is_empty() { &common.settings } else { &args.files };
    let Values { origin, settings: written, mistakes, .. } = Values::read(paths, &common.console)?;
    let mut report = Report { mistakes, ..Report::default() };
    match Settings::parse(&written.to_string()) {
        Ok(settings) => report.warnings = [settings_warnings(&settings), guessed_types("", &written, false)].concat(),
        Err(mistakes) => report.mistakes.extend(mistakes.iter()),
    }
    report.valid = report.mistakes.is_empty();
    common.print(&report, |report| {
        let lines = [("error", &report.mistakes), ("warning", &report.warnings)];
        let lines = lines.iter().flat_map(|(label, texts)| texts.iter().map(|text| labelled(label, text) + "\n"));
        let verdict = if report.valid { "valid" } else { "invalid" };
        lines.chain([format!("{}: {verdict}\n", safe(&origin))]).collect()
    })?;
    Ok(Outcome::findings_if(!report.valid))
}

fn settings_warnings(settings: &Settings) -> Vec<String> {
    match settings.config_map() {
        Some((namespace, name)) => vec![format!("the pools are in the ConfigMap {namespace}/{name}; check that too")],
        None => settings::settings_warnings(settings),
    }
}

/// The names and labels whose text YAML may have changed, as it turns `no` into `false` and `1.10` into `1.1`.
fn guessed_types(path: &str, value: &Value, is_text: bool) -> Vec<String> {
    const TEXT: [&str; 10] = [
        "name",
        "namespace",
        "namespaces",
        "classes",
        "interface",
        "matchLabels",
        "key",
        "values",
        "perLabel",
        "perNamespaceLabel",
    ];
    match value {
        Value::Object(map) => (map.iter())
            .flat_map(|(key, value)| guessed_types(&format!("{path}.{key}"), value, is_text || TEXT.contains(&&**key)))
            .collect(),
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(at, item)| guessed_types(&format!("{path}[{at}]"), item, is_text)).collect()
        }
        _ if is_text && (value.is_boolean() || value.is_f64()) => {
            vec![format!("{} is read as \"{value}\"; quote it to keep it as written", path.trim_start_matches('.'))]
        }
        _ => Vec::new(),
    }
}
