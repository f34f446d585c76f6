//! `vipam plan`. People want to see addresses before they merge, so this applies their manifests in the simulator.

mod races;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use vipam::{Admission, Reason, Service, ServiceCidr, Simulator, joined};

use self::races::Races;
use crate::common::{Common, Outcome};
use crate::findings::advice;
use crate::load;
use crate::load::cluster::{Cluster, Kind, code};
use crate::load::documents::parse_service;
use crate::load::repository::{Repository, refusal};
use crate::load::settings::settings_warnings;
use crate::print::{labelled, progress, table};

/// Stands in for the cluster's ranges where they are unknown. A plan shows no ClusterIP, and no pool lies in these.
const ASSUMED_SERVICE_CIDR: &str = r#"{"metadata": {}, "spec": {"cidrs": ["240.0.0.0/16", "100::/108"]}}"#;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of manifests; - for standard input
    #[arg(required = true, value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,

    /// What exists already, such as the output of `kubectl get services -A -o json`
    #[arg(long, value_name = "FILE")]
    services: Vec<PathBuf>,

    /// Read what exists already from the cluster
    #[arg(long)]
    cluster: bool,
}

#[derive(Serialize)]
struct Report {
    services: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Row {
    service: String,
    admitted: bool,
    addresses: Vec<String>,
    pools: Vec<String>,
    /// Why these addresses, or the denial.
    reason: String,
    warnings: Vec<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = if args.cluster { Some(Cluster::connect(common).await?) } else { None };
    let mut simulator = load::simulator(cluster.as_ref(), &args.services, common).await?;
    let mut knows_service_cidr = simulator.cluster().service_cidr().is_ok_and(|found| found.is_some());
    if let Some(cluster) = &cluster {
        load::namespaces(&mut simulator, cluster).await?;
        match cluster.get(Kind::SERVICE_CIDR, None, ServiceCidr::DEFAULT).await {
            Err(error) if code(&error) == Some(403) => {}
            found => {
                load::add(&mut simulator, found?)?;
                knows_service_cidr = true;
            }
        }
    }
    if !knows_service_cidr {
        simulator.snapshot_mut().set_service_cidr(ServiceCidr::from_json(ASSUMED_SERVICE_CIDR)?);
    }
    settings_warnings(simulator.settings()).iter().for_each(|warning| common.console.note("warning", warning));
    let namespace = common.namespace.as_deref().or(cluster.as_ref().map(|cluster| cluster.0.default_namespace()));
    let repository = Repository::read(&args.manifests, &[], namespace, common)?;
    repository.add_objects_to(&mut simulator, &common.console)?;

    let Repository { services, pins, .. } = repository;
    let pins = pins.into_iter().map(|(address, pins)| (address, pins[0].title.clone())).collect();
    let mut planner = Planner { races: Races::new(simulator.clone()), simulator, assigned: BTreeSet::new(), pins };
    let mut rows = Vec::new();
    for packed in progress("Planning", Some(services.len())).wrap_iter(services.into_iter()) {
        let document = packed.unpack().without_uid();
        let context = format!("{}: Service {}", document.origin, document.name());
        rows.extend(planner.plan(&document.value).context(context)?);
    }
    planner.reasons_to_lock().iter().for_each(|reason| common.console.note("warning", reason));
    if planner.simulator.has_run_out_of_node_ports() {
        let advice = "these Services need more nodePorts than nodePortRange has, so the API server would refuse the \
                      last of them; widen the range or set allocateLoadBalancerNodePorts: false";
        common.console.note("warning", advice);
    }
    let report = Report { services: rows };
    common.print(&report, render)?;
    Ok(Outcome::findings_if(report.services.iter().any(|row| !row.admitted)))
}

struct Planner {
    /// With each planned Service stored in turn.
    simulator: Simulator,
    races: Races,
    /// The addresses that this plan has picked for Services which asked for none.
    assigned: BTreeSet<IpAddr>,
    /// The addresses that are asked for, each with one that does.
    pins: BTreeMap<IpAddr, String>,
}

impl Planner {
    /// Returns no row for a Service that is not a LoadBalancer.
    fn plan(&mut self, object: &Value) -> Result<Option<Row>> {
        let service = parse_service(object)?;
        let is_load_balancer = service.is_load_balancer();
        let generated = object["metadata"]["generateName"].as_str().filter(|_| service.key().name.is_empty());
        let mut row = Row { service: service.key().to_string() + generated.unwrap_or_default(), ..Row::default() };
        if let Some(reason) = refusal(object) {
            return Ok(is_load_balancer.then_some(Row { reason, ..row }));
        }

        let exists = self.simulator.service(service.key()).is_some();
        let admission = match self.simulator.apply(object) {
            Ok(admission) => admission,
            Err(refusal) => return Ok(Some(Row { reason: refusal.message, warnings: self.hints(&service), ..row })),
        };
        for grant in &admission.grants {
            match grant.reason {
                Reason::Free => _ = self.assigned.insert(grant.address),
                Reason::Requested => _ = self.pins.insert(grant.address, row.service.clone()),
                _ => {}
            }
        }
        self.describe(
            &mut row,
            &service,
            &admission,
            &parse_service(admission.object.as_ref().unwrap_or(object))?,
            exists,
        );
        if service.key().name.starts_with(|first: char| first.is_ascii_digit()) {
            row.warnings
                .push("the API server will refuse this name, unless it has RelaxedServiceNameValidation".into());
        }
        // A generated name gets its address by chance.
        if !exists && !admission.grants.is_empty() && generated.is_none() {
            row.warnings.extend(self.races.enter(&row.service, object, &admission)?);
        }
        Ok(is_load_balancer.then_some(row))
    }

    fn reasons_to_lock(&self) -> Vec<String> {
        let (simulator, mut reasons) = (&self.simulator, Vec::new());
        let exposed: Vec<_> = self.pins.iter().filter(|(address, _)| simulator.is_assignable(**address)).collect();
        if !exposed.is_empty() {
            reasons.push(advice::exposed_pins(exposed));
        }
        if !self.races.placed_by_order.is_empty() {
            reasons.push(advice::placed_by_order(&self.races.placed_by_order));
        }
        reasons
    }

    /// What may be behind a denial, other than the Service itself.
    fn hints(&self, service: &Service) -> Vec<String> {
        let (namespace, mut hints) = (&service.key().namespace, Vec::new());
        if self.simulator.settings().reads_namespaces()
            && self.simulator.cluster().namespace_labels(namespace) == Ok(None)
        {
            hints.push(format!("the Namespace {namespace} was not given, so it counts as unlabelled"));
        }
        if let Some(address) =
            service.addresses().chain(service.peer_addresses()).find(|asked| self.assigned.contains(asked))
        {
            hints.push(format!(
                "{address} went to an earlier Service that asked for none; reserve it, as `vipam lock` and `vipam import --pin` do"
            ));
        }
        hints
    }

    fn describe(&self, row: &mut Row, service: &Service, admission: &Admission, stored: &Service, exists: bool) {
        row.admitted = true;
        row.warnings.clone_from(&admission.warnings);
        if !self.simulator.settings().serves(service) {
            row.reason = "not served".into();
            return;
        }
        let annotation = stored.annotation();
        row.addresses =
            annotation.into_iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect();
        row.pools = admission.grants.iter().filter_map(|grant| grant.pool.clone()).collect();
        row.pools.dedup();
        let mut reasons: Vec<_> = admission.grants.iter().map(|grant| grant.reason.to_string()).collect();
        reasons.dedup();
        row.reason = match (annotation, exists) {
            _ if !reasons.is_empty() => reasons.join("; "),
            (None, _) => "pending".into(),
            (_, true) => "kept".into(),
            (_, false) => "left to DNS".into(),
        };
    }
}

fn render(report: &Report) -> String {
    if report.services.is_empty() {
        return "No LoadBalancer Services in the manifests.\n".into();
    }
    let cells = |row: &Row| {
        let why = if row.admitted { &row.reason } else { "denied" };
        [row.service.clone(), joined(&row.addresses, ","), joined(&row.pools, ","), why.to_owned()]
    };
    let notes = report.services.iter().flat_map(|row| {
        let denial = (!row.admitted).then_some(("error", &row.reason));
        let notes = denial.into_iter().chain(row.warnings.iter().map(|warning| ("warning", warning)));
        notes.map(|(label, text)| labelled(label, &format!("{}: {text}", row.service)) + "\n")
    });
    table(["SERVICE", "ADDRESSES", "POOL", "WHY"], report.services.iter().map(cells)) + &notes.collect::<String>()
}
