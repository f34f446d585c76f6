//! `vipam reconcile`. It never chooses an address: it patches a Service, and the policy decides.

mod apply;
mod disputes;
mod election;
mod gauges;
mod tasks;
mod watch;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use self::apply::{Applied, Patcher};
pub use self::tasks::has_leftover_finalizer;
use self::tasks::{Action, Task};
use crate::cluster::Cluster;
use crate::output::{progress, table};
use crate::world::World;
use crate::{Common, Outcome, installation, probe};

/// One patch can uncover the need for the next: adopt, then move, then publish.
const MAX_ROUNDS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be done
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,

    /// Also move addresses that vipam did not assign; a migrated cluster has only those
    #[arg(long)]
    include_unmarked: bool,

    /// Move assigned addresses out of this draining pool
    #[arg(long, value_name = "POOL")]
    drain: Option<String>,

    /// Remove kube-vip-cloud-provider's finalizer from served Services
    #[arg(long)]
    remove_finalizers: bool,

    /// Write the addresses to status.loadBalancer.ingress, for data planes that read only that
    #[arg(long)]
    publish_status: bool,

    /// Wait this long for the policy to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 0, conflicts_with = "watch")]
    wait: u16,

    /// Keep running, as a controller
    #[arg(long)]
    watch: bool,

    /// The Lease that elects one of several controllers [default: vipam-reconciler in the context's namespace]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "watch")]
    lease: Option<String>,

    /// How long a silent leader keeps the Lease
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u16).range(2..))]
    lease_seconds: u16,

    /// Where the controller serves /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    health_listen: SocketAddr,
}

#[derive(Serialize)]
struct Report {
    services: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    service: String,
    action: String,
    done: bool,
    result: String,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect(common).await?;
    if args.watch {
        // A mistake in the flags or the settings ends the run now. Later ones are waited out.
        tasks::list(&World::load(Some(&cluster), &[], common).await?, args, common, &BTreeSet::new())?;
        return watch::run(&cluster, args, common).await.map(|()| Outcome::Fine);
    }
    let mut report = Report { services: Vec::new() };
    let result = if args.dry_run {
        preview(&cluster, args, common, &mut report).await
    } else {
        mend(&cluster, args, common, &mut report).await
    };
    // What was done before a failure must still be shown.
    if result.is_ok() || !report.services.is_empty() {
        common.output.print(&report, |report| match &report.services[..] {
            [] => "Nothing to do.\n".into(),
            rows => table(
                ["SERVICE", "ACTION", "RESULT"],
                rows.iter().map(|row| [&row.service, &row.action, &row.result].map(String::clone)),
            ),
        })?;
    }
    result.map(|()| Outcome::findings_if(report.services.iter().any(|row| !row.done)))
}

fn row(task: &Task, done: bool, result: String) -> Row {
    Row { service: task.key.to_string(), action: task.action.to_string(), done, result }
}

async fn preview(cluster: &Cluster, args: &Args, common: &Common, report: &mut Report) -> Result<()> {
    let world = World::load(Some(cluster), &[], common).await?;
    for task in tasks::list(&world, args, common, &BTreeSet::new())? {
        let result = if let Action::Report { advice, .. } = &task.action { advice.clone() } else { "planned".into() };
        report.services.push(row(&task, false, result));
    }
    Ok(())
}

async fn mend(cluster: &Cluster, args: &Args, common: &Common, report: &mut Report) -> Result<()> {
    wait_for_policy(cluster, args, common).await?;
    let mut patcher = Patcher::new(cluster.clone());
    for round in 1..=MAX_ROUNDS {
        let mut world = World::load(Some(cluster), &[], common).await?;
        world.read_namespaces(cluster).await?;
        let tasks = tasks::list(&world, args, common, &patcher.granted)?;
        // Only the last round's failures stand: an earlier one may have been in the way of something since mended.
        report.services.retain(|row| row.done);
        let mut again = false;
        for task in progress("Reconciling", Some(tasks.len())).wrap_iter(tasks.iter()) {
            let applied = patcher.apply(&mut world, task).await?;
            again |= matches!(applied, Applied::Done(_) | Applied::Outdated);
            report.services.extend(match applied {
                Applied::Done(result) => Some(row(task, true, result)),
                Applied::Failed(cause) => Some(row(task, false, cause)),
                Applied::Outdated => {
                    (round == MAX_ROUNDS).then(|| row(task, false, "it keeps changing; try again".into()))
                }
                Applied::Needless => None,
            });
        }
        if !again {
            break;
        }
    }
    Ok(())
}

async fn wait_for_policy(cluster: &Cluster, args: &Args, common: &Common) -> Result<()> {
    let settings = installation::settings(Some(cluster), common).await?;
    let (deadline, _progress) =
        (Instant::now() + Duration::from_secs(args.wait.into()), progress("Waiting for the policy", None));
    loop {
        match probe::policy_answers(cluster, &settings).await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_secs(1)).await,
            result => return result,
        }
    }
}
