//! `vipam doctor`. An address depends on the policy, its rights, kube-vip and the settings, and a fault in one seldom
//! shows in another. This checks them all, and writes nothing.

mod announcer;
mod lan;
mod policy;
mod reachability;
mod report;
mod reservations;
mod rights;
mod services;
mod surroundings;
#[cfg(test)]
mod tests;

use anyhow::Result;

use self::report::{Finding, Report};
use crate::common::{Common, Outcome};
use crate::load;
use crate::load::cluster::Cluster;
use crate::load::documents::kube_vip::KubeVip;
use crate::print::{labelled, progress, safe};

#[derive(clap::Args)]
pub struct Args {
    /// Also ask this machine's network who answers for each address of the pools, by ARP or neighbour discovery
    #[arg(long)]
    lan: bool,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect(common).await?;
    let mut simulator = load::simulator(Some(&cluster), &[], common).await?;
    let mut report = Report::default();
    let spinner = progress("Examining", None);

    policy::dry_run(&cluster, simulator.settings(), common, &mut report).await;
    let installation = policy::installation(&cluster, simulator.settings(), &mut report).await;
    report.ran("the installation", installation);
    let workloads = report.ran("for kube-vip and other allocators", cluster.programs().await);
    let announcers = workloads.as_deref().map(KubeVip::all_in).unwrap_or_default();
    if let Some(workloads) = &workloads {
        surroundings::other_allocators(workloads, &mut report);
        announcer::examine(&announcers, workloads, &simulator, &mut report);
    }
    let service_cidr = surroundings::service_cidr(&cluster, simulator.settings(), &mut report).await;
    report.ran("the ClusterIP guard", service_cidr);
    let namespaces = load::namespaces(&mut simulator, &cluster).await;
    report.ran("namespace selectors", namespaces);

    match simulator.pool_error() {
        Some(error) => report.add("settings", error.to_string(), "mend the pools; until then, new Services are denied"),
        None => {
            let overlaps = surroundings::overlaps(&cluster, &simulator, &mut report).await;
            report.ran("the pools against nodes and ServiceCIDRs", overlaps);
            announcer::control_plane(&announcers, &simulator, &mut report);
            surroundings::capacity(&simulator, &mut report);
            surroundings::scan(&simulator, &mut report);
            surroundings::node_port_range(&simulator, &mut report);
            announcer::elections(&announcers, &simulator, &mut report);
            services::sharers(
                &simulator,
                |service| announcer::elects_for(&announcers, service, &simulator),
                common,
                &mut report,
            );
            reservations::examine(&simulator, common, &mut report);
            let services = services::examine(&simulator, common, &mut report);
            report.ran("the Services", services);
            if args.lan {
                lan::examine(&simulator, &announcers, &mut report);
            }
            reachability::examine(&cluster, &simulator, workloads.as_deref(), common, &mut report).await;
        }
    }

    drop(spinner);
    common.print(&report, render)?;
    Ok(Outcome::findings_if(!report.findings.is_empty()))
}

fn render(report: &Report) -> String {
    let mut lines = Vec::new();
    for Finding { check, problem, remedy } in &report.findings {
        lines.push(format!("{}\n  remedy: {}", labelled(check, problem), safe(remedy)));
    }
    if lines.is_empty() {
        lines.push("The policy answers, and nothing is amiss.".into());
    }
    lines.extend(report.notes.iter().map(|note| format!("note: {}", safe(&note.text))));
    lines.join("\n") + "\n"
}
