//! `vipam check`

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use vipam::survey::Survey;
use vipam::{Settings, Snapshot};

use crate::output::{labelled, safe};
use crate::{Common, Outcome, settings};

#[derive(clap::Args)]
pub struct Args {
    /// Plain settings, Helm values, a ClusterAdmissionPolicy or kube-vip's ConfigMap; - for standard input
    #[arg(required_unless_present = "settings")]
    file: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Report {
    valid: bool,
    mistakes: Vec<String>,
    warnings: Vec<String>,
}

pub fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let path = args.file.as_ref().or(common.settings.as_ref()).context("name a file")?;
    let report = match Settings::parse(&settings::read_unchecked(path)?.to_string()) {
        Ok(settings) => Report { valid: true, warnings: surprises(&settings), ..Report::default() },
        Err(mistakes) => Report { mistakes: mistakes.iter().collect(), ..Report::default() },
    };
    common.output.print(&report, |report| {
        let lines = [("error", &report.mistakes), ("warning", &report.warnings)];
        let lines = lines.iter().flat_map(|(label, texts)| texts.iter().map(|text| labelled(label, text) + "\n"));
        let verdict = if report.valid { "valid" } else { "invalid" };
        lines.chain([format!("{}: {verdict}\n", safe(&path.display().to_string()))]).collect()
    })?;
    Ok(Outcome::findings_if(!report.valid))
}

fn surprises(settings: &Settings) -> Vec<String> {
    if let Some((namespace, name)) = settings.config_map() {
        return vec![format!("the pools are in the ConfigMap {namespace}/{name}; check that too")];
    }
    Survey::new(settings, &Snapshot::default()).map_or_else(|cause| vec![cause], |survey| survey.surprises())
}
