//! `vipam doctor`

mod announcer;
mod policy;
mod report;
mod reservations;
mod rights;
mod services;
mod surroundings;
#[cfg(test)]
mod tests;

use anyhow::Result;

use self::report::{Finding, Report};
use crate::cluster::{Cluster, code};
use crate::common::{Common, Outcome};
use crate::documents::Document;
use crate::documents::kube_vip::KubeVip;
use crate::output::{labelled, progress, safe};
use crate::world::World;

pub async fn run(common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect(common).await?;
    let mut world = World::load(Some(&cluster), &[], common).await?;
    let mut report = Report::default();
    let spinner = progress("Examining", None);

    policy::dry_run(&cluster, &world.settings, common, &mut report).await;
    let installation = policy::installation(&cluster, &world.settings, &mut report).await;
    report.ran("the installation", installation);
    let workloads = match workloads(&cluster).await {
        Ok(workloads) => Some(workloads),
        Err(error) => {
            report.ran("for kube-vip and other allocators", Err(error));
            None
        }
    };
    let announcers = workloads.as_deref().map(KubeVip::all_in).unwrap_or_default();
    if let Some(workloads) = &workloads {
        surroundings::other_allocators(workloads, &mut report);
        announcer::examine(&announcers, workloads, &world, &mut report);
    }
    let service_cidr = surroundings::service_cidr(&cluster, &world.settings, &mut report).await;
    report.ran("the ClusterIP guard", service_cidr);
    let namespaces = world.read_namespaces(&cluster).await;
    report.ran("namespace selectors", namespaces);

    match world.survey() {
        Err(error) => report.add("settings", error.to_string(), "mend the pools; until then, new Services are denied"),
        Ok(survey) => {
            let overlaps = surroundings::overlaps(&cluster, &survey, &mut report).await;
            report.ran("the pools against nodes and ServiceCIDRs", overlaps);
            announcer::control_plane(&announcers, &survey, &mut report);
            surroundings::capacity(&survey, &mut report);
            surroundings::scan(&world.settings, &survey, &mut report);
            surroundings::node_port_range(&world, &mut report);
            announcer::elections(&announcers, &world, &survey, &mut report);
            services::sharers(
                &survey,
                |service| announcer::elects_for(&announcers, service, &world),
                common,
                &mut report,
            );
            reservations::examine(&world, &survey, common, &mut report);
            let services = services::examine(&world, &survey, common, &mut report);
            report.ran("the Services", services);
        }
    }

    drop(spinner);
    common.print(&report, render)?;
    Ok(Outcome::findings_if(!report.findings.is_empty()))
}

async fn workloads(cluster: &Cluster) -> Result<Vec<Document>> {
    let mut workloads = cluster.workloads().await?;
    match cluster.static_pods().await {
        // The first release needed no right to list Pods.
        Err(error) if code(&error) == Some(403) => {}
        pods => workloads.extend(pods?),
    }
    Ok(workloads)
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
