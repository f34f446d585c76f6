//! `vipam doctor`

mod policy;
mod report;
mod services;
mod surroundings;
#[cfg(test)]
mod tests;

use anyhow::Result;

use self::report::Report;
use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::output::{labelled, progress, safe};
use crate::world::World;

pub async fn run(common: &Common) -> Result<Outcome> {
    let cluster = Cluster::connect(common).await?;
    let mut world = World::load(Some(&cluster), &[], common).await?;
    let (mut report, spinner) = (Report::default(), progress("Examining", None));

    policy::dry_run(&cluster, &world.settings, common, &mut report).await;
    let installation = policy::installation(&cluster, &world.settings, &mut report).await;
    report.ran("the installation", installation);
    let allocators = surroundings::other_allocators(&cluster, &mut report).await;
    report.ran("for other allocators", allocators);
    let service_cidr = surroundings::service_cidr(&cluster, &world.settings, &mut report).await;
    report.ran("the ClusterIP guard", service_cidr);
    let namespaces = world.read_namespaces(&cluster).await;
    report.ran("namespace selectors", namespaces);

    match world.survey() {
        Err(error) => report.add("settings", error.to_string(), "mend the pools; until then, new Services are denied"),
        Ok(survey) => {
            let overlaps = surroundings::overlaps(&cluster, &survey, &mut report).await;
            report.ran("the pools against nodes and ServiceCIDRs", overlaps);
            surroundings::capacity(&survey, &mut report);
            surroundings::node_port_range(&world, &mut report);
            let services = services::examine(&world, &survey, common, &mut report);
            report.ran("the Services", services);
        }
    }

    drop(spinner);
    common.print(&report, |report| {
        let lines = report
            .findings
            .iter()
            .map(|each| format!("{}\n  remedy: {}\n", labelled(each.check, &each.problem), safe(&each.remedy)));
        lines.reduce(|all, line| all + &line).unwrap_or_else(|| "The policy answers, and nothing is amiss.\n".into())
    })?;
    Ok(Outcome::findings_if(!report.findings.is_empty()))
}
