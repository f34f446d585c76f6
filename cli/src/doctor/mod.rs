//! `vipam doctor`

mod policy;
mod services;
mod surroundings;

use anyhow::Result;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::output::{labelled, progress, safe};
use crate::world::World;
use crate::{Common, Outcome};

#[derive(Serialize)]
struct Finding {
    /// A short name that stays the same across releases.
    check: &'static str,
    problem: String,
    remedy: String,
}

#[derive(Default, Serialize)]
struct Report {
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, check: &'static str, problem: String, remedy: impl Into<String>) {
        self.findings.push(Finding { check, problem, remedy: remedy.into() });
    }

    /// A check that could not run is a finding too, never a silent pass.
    fn ran(&mut self, what: &str, result: Result<()>) {
        if let Err(error) = result {
            self.add(
                "unchecked",
                format!("could not check {what}: {error:#}"),
                "mend that, or run this with more rights",
            );
        }
    }
}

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
            services::examine(&world, &survey, common, &mut report);
        }
    }

    drop(spinner);
    common.output.print(&report, |report| {
        let lines = report
            .findings
            .iter()
            .map(|each| format!("{}\n  remedy: {}\n", labelled(each.check, &each.problem), safe(&each.remedy)));
        lines.reduce(|all, line| all + &line).unwrap_or_else(|| "The policy answers, and nothing is amiss.\n".into())
    })?;
    Ok(Outcome::findings_if(!report.findings.is_empty()))
}
