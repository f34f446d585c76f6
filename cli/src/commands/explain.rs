//! `vipam explain`. Somebody cannot reach a Service, and the cause may lie with vipam, kube-vip, the Pods or the network.

use std::net::IpAddr;

use anstyle::AnsiColor;
use anyhow::{Result, ensure};
use kube::api::ListParams;
use serde::Serialize;
use vipam::{ServiceKey, Settings, Simulator, joined};

use super::status::describe_address;
use crate::common::{Common, Outcome};
use crate::findings::steps::{self, Sight, State, Step, Subject};
use crate::load::cluster::{Cluster, Kind, briefly, code};
use crate::load::traffic::Traffic;
use crate::load::{self, installation, lan};
use crate::print::{paint, safe};

#[derive(clap::Args)]
pub struct Args {
    /// The Service, or the address that does not answer
    #[arg(value_name = "[NAMESPACE/]SERVICE|ADDRESS")]
    subject: String,

    /// Also ask this machine's network who answers for the address, and try its TCP ports
    #[arg(long)]
    lan: bool,
}

#[derive(Serialize)]
struct Report {
    /// One for each LoadBalancer that has the address, or one for an address that none has.
    explanations: Vec<Explanation>,
}

#[derive(Serialize)]
struct Explanation {
    subject: String,
    steps: Vec<Step>,
    /// The first step that is broken.
    cause: Option<Step>,
}

impl Explanation {
    fn new(subject: impl ToString, steps: Vec<Step>) -> Self {
        let cause = steps.iter().find(|step| step.state == State::Broken).cloned();
        Self { subject: subject.to_string(), steps, cause }
    }
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = &Cluster::connect(common).await?;
    let named = ServiceKey::parse(&args.subject).map(|key| key.namespace).or(common.namespace.clone());
    let (simulator, sight) = &look(cluster, named.as_deref().unwrap_or(cluster.0.default_namespace()), common).await?;
    let address = args.subject.parse().ok().map(|address: IpAddr| address.to_canonical());
    let services = match address {
        Some(address) => simulator.holders(address).into_iter().filter(|it| it.is_load_balancer()).collect(),
        None => vec![steps::find_service(&args.subject, simulator, common)?],
    };

    let namespace = services.first().map(|first| first.key().namespace.as_str());
    let namespace = namespace.filter(|first| services.iter().all(|other| other.key().namespace == *first));
    let programs = cluster.programs().await.map_err(|error| briefly(&error));
    let traffic =
        Traffic::read(cluster, simulator, &services, programs.as_deref().map_err(String::clone), namespace).await;
    let mut report = Report { explanations: Vec::new() };
    for service in &services {
        let mut all = steps::follow(&Subject::new(service, simulator, &traffic, sight));
        if args.lan {
            all.extend(steps::on_the_lan(service, simulator, traffic.announcers.as_deref().unwrap_or_default()));
        }
        report.explanations.push(Explanation::new(service.key(), all));
    }
    if let Some(address) = address.filter(|_| services.is_empty()) {
        report.explanations.push(Explanation::new(address, without_holder(address, simulator, sight, args.lan)?));
    }
    common.print(&report, |report| joined(report.explanations.iter().map(render), "\n"))?;
    Ok(Outcome::findings_if(report.explanations.iter().any(|each| each.cause.is_some())))
}

/// As much of the cluster as the user may read. A tenant may read at least its own `namespace`.
async fn look(cluster: &Cluster, namespace: &str, common: &Common) -> Result<(Simulator, Sight)> {
    let mut sight = Sight::default();
    let with_settings = async {
        let values = &mut installation::values(Some(cluster), common).await?;
        let mut simulator = load::without_services(values, Some(cluster), &[], &common.console).await?;
        load::namespaces(&mut simulator, cluster).await?;
        load::require_pools(&simulator)?;
        anyhow::Ok(simulator)
    };
    let mut simulator = match with_settings.await {
        Err(error) if common.settings.is_empty() => {
            sight.lacks_settings = Some(briefly(&error));
            Simulator::new(Settings::parse(r#"{"cidr-global": ""}"#)?)
        }
        simulator => simulator?,
    };
    let services = match cluster.all(Kind::SERVICE).await {
        Err(error) if code(&error) == Some(403) => {
            sight.lacks_other_namespaces = Some(briefly(&error));
            cluster.list_in(Some(namespace), Kind::SERVICE, ListParams::default()).await?
        }
        all => all?,
    };
    load::add(&mut simulator, services)?;
    Ok((simulator, sight))
}

fn without_holder(address: IpAddr, simulator: &Simulator, sight: &Sight, asks_lan: bool) -> Result<Vec<Step>> {
    let unknown = sight.lacks_other_namespaces.as_deref().unwrap_or_default();
    ensure!(unknown.is_empty(), "no Service in this namespace has {address}; for the others: {unknown}");
    let known = if sight.lacks_settings.is_none() {
        format!(": {}", describe_address(simulator, address))
    } else {
        String::new()
    };
    let remedy = "`vipam status` lists the addresses that are in use";
    let mut steps = vec![Step::broken("address", format!("no LoadBalancer has it{known}"), remedy)];
    if asks_lan && simulator.is_pooled(address) {
        let answers = lan::ask(&[address]);
        steps.extend(answers.devices.values().map(|macs| match macs.len() {
            0 => Step::ok("lan", "nobody answers for it"),
            _ => Step::broken("lan", format!("{} answers for it", joined(macs, " and ")), "exclude it from its pool"),
        }));
        steps.extend(answers.unseen.iter().map(|what| Step::skipped("lan", format!("could not see {what}"))));
    } else if asks_lan {
        steps.push(Step::skipped("lan", "only an address of a pool is asked about"));
    }
    Ok(steps)
}

fn render(Explanation { subject, steps, cause }: &Explanation) -> String {
    let lines = |text: &str, indent: usize| joined(text.split('\n').map(safe), &format!("\n{:indent$}", ""));
    let line = |Step { step, state, text, .. }: &Step| {
        let state = match state {
            State::Ok => paint(AnsiColor::Green, "ok     "),
            State::Broken => paint(AnsiColor::Red, "broken "),
            State::Skipped => paint(AnsiColor::Yellow, "skipped"),
        };
        format!("  {state}  {step:<9}  {}\n", lines(text, 22))
    };
    let verdict = match cause {
        Some(Step { text, remedy, .. }) => {
            format!("cause:  {}\nremedy: {}", lines(text, 8), safe(remedy.as_deref().unwrap_or_default()))
        }
        None if steps.iter().any(|step| step.state == State::Skipped) => {
            "No step that could be checked is broken.".into()
        }
        None => "No step is broken.".into(),
    };
    format!("{}\n{}{verdict}\n", safe(subject), steps.iter().map(line).collect::<String>())
}
