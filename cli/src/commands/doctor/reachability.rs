//! A Service can have a proper address and still be out of reach. This takes every LoadBalancer through the steps of
//! `vipam explain`.

use anyhow::anyhow;
use vipam::Simulator;

use super::report::{Finding, Report};
use crate::common::Common;
use crate::findings::steps::{self, Sight, Step, Subject};
use crate::load::cluster::Cluster;
use crate::load::documents::Document;
use crate::load::traffic::Traffic;

pub async fn examine(
    cluster: &Cluster,
    simulator: &Simulator,
    programs: Option<&[Document]>,
    common: &Common,
    report: &mut Report,
) {
    let mut services: Vec<_> = simulator.services().filter(|service| common.selects(service.key())).collect();
    services.retain(|service| service.is_load_balancer() && !service.is_terminating());
    if services.is_empty() {
        return;
    }
    let programs = programs.ok_or_else(|| "the workloads could not be read".to_owned());
    let traffic = Traffic::read(cluster, simulator, &services, programs, common.namespace.as_deref()).await;
    for cause in [traffic.leases.as_ref().err(), traffic.endpoints.as_ref().err()].into_iter().flatten() {
        report.ran::<()>("whether each Service can be reached", Err(anyhow!("{cause}")));
    }
    let earlier = report.findings.len();
    for service in services {
        let cause = steps::cause(&Subject::new(service, simulator, &traffic, &Sight::default()));
        let Some(Step { step, text, remedy, .. }) = cause else { continue };
        let key = service.key().to_string();
        // Some faults have been reported already: with the remedy that `reconcile` would achieve, or once for all Services.
        let is_same = |Finding { check, problem, .. }: &Finding| match (step, *check) {
            ("address", "no-address") | ("holders", "duplicate") => problem.split(' ').any(|word| word == key),
            ("owner", "policy") | ("announcer", "kube-vip") => {
                step == "announcer" || simulator.settings().serves(service)
            }
            _ => false,
        };
        if !report.findings[..earlier].iter().any(is_same) {
            report.add("unreachable", format!("{key}: {}", text.replace('\n', "; ")), remedy.unwrap_or_default());
        }
    }
}
