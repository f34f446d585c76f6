//! `vipam reconcile`. The policy acts only on requests, so a stored Service that lacks something needs one. This
//! patches such Services, and the policy decides. It never chooses an address itself.

mod apply;
mod args;
mod disputes;
mod election;
mod follow;
mod forecast;
mod gauges;
mod memory;
mod observed;
mod predict;
mod scope;
mod task;
mod tasks;
mod together;
mod watch;

use anyhow::Result;
use serde::Serialize;
use vipam::Simulator;

use self::apply::{Applied, Patcher};
pub use self::args::{Args, Repairs};
pub use self::forecast::Forecast;
use self::observed::Observed;
pub use self::scope::Scope;
pub use self::task::leftover_finalizer;
use self::task::{MAX_ROUNDS, Task};
use super::probe;
use crate::common::{Common, Outcome};
use crate::load::cluster::Cluster;
use crate::load::{self, installation};
use crate::print::{progress, table};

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
    /// In a dry run, the address annotation that the Service would have afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    addresses: Option<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect(common).await?;
    let scope = &Scope::new(&args.repairs, common).with_manifests(&args.manifests)?;
    if args.watch {
        // A mistake in the flags or the settings ends the run now. Later ones are waited out.
        tasks::list(&load::simulator(Some(&cluster), &[], common).await?, scope, &Observed::default())?;
        return watch::run(&cluster, args, common).await.map(|()| Outcome::Fine);
    }
    let mut report = Report { services: Vec::new() };
    let result = if args.dry_run {
        preview(&cluster, scope, &mut report).await
    } else {
        mend(&cluster, args, scope, &mut report).await
    };
    // What was done before a failure must still be shown.
    if result.is_ok() || !report.services.is_empty() {
        common.print(&report, |report| match &report.services[..] {
            [] => "Nothing to do.\n".into(),
            rows => table(["SERVICE", "ACTION", "RESULT"], rows.iter().map(cells)),
        })?;
    }
    result.map(|()| Outcome::findings_if(!args.exit_zero && report.services.iter().any(|row| !row.done)))
}

fn cells(row: &Row) -> [String; 3] {
    let result = match &row.addresses {
        Some(addresses) => format!("{}: {addresses}", row.result),
        None => row.result.clone(),
    };
    [row.service.clone(), row.action.clone(), result]
}

fn row(task: &Task, done: bool, result: String) -> Row {
    Row { service: task.key.to_string(), action: task.action.to_string(), done, result, addresses: None }
}

/// The dry run and the real one must start from the same cluster.
async fn read(cluster: &Cluster, common: &Common) -> Result<Simulator> {
    let mut simulator = load::simulator(Some(cluster), &[], common).await?;
    load::namespaces(&mut simulator, cluster).await?;
    Ok(simulator)
}

async fn preview(cluster: &Cluster, scope: &Scope<'_>, report: &mut Report) -> Result<()> {
    let Forecast { done, failed, .. } = Forecast::new(&read(cluster, scope.common).await?, scope)?;
    for (task, addresses) in done {
        let addresses = addresses.filter(|_| task.action.needs_the_policy());
        report.services.push(Row { addresses, ..row(&task, false, "planned".into()) });
    }
    report.services.extend(failed.into_iter().map(|(task, cause)| row(&task, false, cause)));
    Ok(())
}

async fn mend(cluster: &Cluster, args: &Args, scope: &Scope<'_>, report: &mut Report) -> Result<()> {
    let common = scope.common;
    wait_for_policy(cluster, args, common).await?;
    let mut patcher = Patcher::new(cluster.clone());
    for round in 1..=MAX_ROUNDS {
        let mut simulator = read(cluster, common).await?;
        let tasks = tasks::list(&simulator, scope, &patcher.observed)?;
        // Only the last round's failures stand: an earlier one may have been in the way of something since mended.
        report.services.retain(|row| row.done);
        let mut again = false;
        for listed in progress("Reconciling", Some(tasks.len())).wrap_iter(tasks.iter()) {
            for (task, applied) in patcher.run(&mut simulator, scope, listed).await? {
                again |= matches!(applied, Applied::Done(_) | Applied::Outdated);
                report.services.extend(match applied {
                    Applied::Done(result) => Some(row(&task, true, result)),
                    Applied::Failed(cause) => Some(row(&task, false, cause)),
                    Applied::Outdated => {
                        (round == MAX_ROUNDS).then(|| row(&task, false, "it keeps changing; try again".into()))
                    }
                    Applied::Needless => None,
                });
            }
        }
        if !again {
            break;
        }
    }
    Ok(())
}

async fn wait_for_policy(cluster: &Cluster, args: &Args, common: &Common) -> Result<()> {
    let settings = installation::values(Some(cluster), common).await?.parse()?;
    let _progress = progress("Waiting for the policy", None);
    probe::patiently(args.wait, async || probe::policy_answers(cluster, &settings).await).await
}
