//! `vipam`, the operator's tool. It links the engine, so its answers are the policy's.

mod commands;
mod common;
mod findings;
mod load;
mod print;
mod resolver;

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};

use crate::commands::{check, doctor, explain, fixture, import, lock, plan, probe, reconcile, status};
use crate::common::{Common, Outcome};
pub use crate::print::Console;
use crate::print::{Format, NO_CSV};

/// Plan, inspect, migrate and repair the addresses of LoadBalancer Services.
#[derive(Parser)]
#[command(name = "vipam", version, after_help = "Exit code: 0 fine, 1 findings, 2 misuse or failure.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List every mistake in a settings file, and what is legal but surprising
    Check(check::Args),
    /// Show the address that each Service in some manifests would get
    Plan(plan::Args),
    /// Write the files with which `kwctl run` tries the module on one Service, without a cluster
    Fixture(fixture::Args),
    /// Reserve each LoadBalancer's address in a values file, so that a rebuilt cluster gets the same addresses
    Lock(lock::Args),
    /// Show how full the pools are and who holds what
    Status(status::Args),
    /// Print settings made from another allocator's configuration
    Import(import::Args),
    /// Say why a Service is pending, or why nothing answers at its address
    Explain(explain::Args),
    /// Look for trouble in a cluster, and say how to mend it
    Doctor(doctor::Args),
    /// Show that a new LoadBalancer would get an address, by a server dry run
    Probe(probe::Args),
    /// Bring stored Services up to date, by asking the policy
    Reconcile(reconcile::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs a command line, the program's name first, and returns its exit code.
pub async fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>, console: &Console) -> u8 {
    let Cli { command, common } = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => return console.usage(&usage),
    };
    match dispatch(command, &Common { console: console.clone(), ..common }).await {
        Ok(Outcome::Fine) => 0,
        Ok(Outcome::Findings) => 1,
        Err(error) => {
            console.note("error", &format!("{error:#}"));
            2
        }
    }
}

async fn dispatch(command: Command, common: &Common) -> Result<Outcome> {
    ensure!(common.output != Format::Csv || matches!(command, Command::Status(_)), NO_CSV);
    match command {
        Command::Check(args) => check::run(&args, common),
        Command::Plan(args) => plan::run(&args, common).await,
        Command::Fixture(args) => fixture::run(&args, common),
        Command::Lock(args) => lock::run(&args, common).await,
        Command::Status(args) => status::run(&args, common).await,
        Command::Import(args) => import::run(&args, common).await,
        Command::Explain(args) => explain::run(&args, common).await,
        Command::Doctor(args) => doctor::run(&args, common).await,
        Command::Probe(args) => probe::run(&args, common).await,
        Command::Reconcile(args) => reconcile::run(&args, common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vipam", &mut script);
            common.console.print(&String::from_utf8(script)?).map(|()| Outcome::Fine)
        }
    }
}
