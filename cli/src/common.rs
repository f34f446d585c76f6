//! Every command takes the same few flags and ends in one of two ways, as kubectl's do.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use vipam::ServiceKey;

use crate::print::{Console, Format};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Plain settings, Helm values, a ClusterAdmissionPolicy or kube-vip's ConfigMap; repeat it to merge as Helm
    /// does [default, except for lock: those installed]
    #[arg(long, global = true, value_name = "FILE")]
    pub settings: Vec<PathBuf>,

    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,

    /// For plan, fixture, lock and import, the namespace of manifests that name none; otherwise, the only namespace to report on or change
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,

    /// The output format
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Table)]
    pub output: Format,

    #[arg(skip)]
    pub console: Console,
}

impl Common {
    pub fn selects(&self, key: &ServiceKey) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
    }

    /// Prints `report`, or for a table what `table` makes of it.
    pub fn print<T: Serialize>(&self, report: &T, table: impl FnOnce(&T) -> String) -> Result<()> {
        self.console.print(&self.output.render(report, table)?)
    }
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Fine,
    Findings,
}

impl Outcome {
    pub fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Fine }
    }
}
