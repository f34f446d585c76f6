//! `vipam`, the operator's tool. It links the engine, so its answers are the policy's.

mod check;
mod cluster;
mod doctor;
mod documents;
mod history;
mod import;
mod installation;
mod output;
mod plan;
mod probe;
mod reconcile;
mod settings;
mod status;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::output::Format;

/// Plan, inspect, migrate and repair the addresses of LoadBalancer Services.
#[derive(Parser)]
#[command(name = "vipam", version, after_help = "Exit code: 0 fine, 1 findings, 2 misuse or failure.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// Plain settings, Helm values, a ClusterAdmissionPolicy or kube-vip's ConfigMap [default: those installed]
    #[arg(long, global = true, value_name = "FILE")]
    settings: Option<PathBuf>,

    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context
    #[arg(long, global = true)]
    context: Option<String>,

    /// For plan, the namespace of manifests that name none; otherwise, the only namespace to report on or change
    #[arg(short, long, global = true)]
    namespace: Option<String>,

    /// The output format
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Table)]
    output: Format,
}

impl Common {
    fn selects(&self, key: &vipam::ServiceKey) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// List every mistake in a settings file, and what is legal but surprising
    Check(check::Args),
    /// Show the address that each Service in some manifests would get
    Plan(plan::Args),
    /// Show how full the pools are and who holds what
    Status(status::Args),
    /// Print settings made from another allocator's configuration
    Import(import::Args),
    /// Look for trouble in a cluster, and say how to mend it
    Doctor,
    /// Bring stored Services up to date, by asking the policy
    Reconcile(reconcile::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Fine,
    Findings,
}

impl Outcome {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Fine }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    match run(command, &common).await {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Findings) => ExitCode::from(1),
        Err(error) => {
            output::note("error", &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn run(command: Command, common: &Common) -> Result<Outcome> {
    match command {
        Command::Check(args) => check::run(&args, common),
        Command::Plan(args) => plan::run(&args, common).await,
        Command::Status(args) => status::run(&args, common).await,
        Command::Import(args) => import::run(&args, common).await,
        Command::Doctor => doctor::run(common).await,
        Command::Reconcile(args) => reconcile::run(&args, common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vipam", &mut script);
            output::print(&String::from_utf8(script)?).map(|()| Outcome::Fine)
        }
    }
}
