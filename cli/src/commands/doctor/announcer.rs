//! Whether kube-vip will announce what vipam gives out.

use vipam::{Service, Simulator, joined, listed, names};

use super::report::Report;
use crate::load::documents::kube_vip::{KubeVip, OWN_ELECTION, Version};
use crate::load::documents::workloads::containers;
use crate::load::documents::{Document, metadata};

const READS_THE_ANNOTATION: Version = [0, 5, 12];
const READS_LEASES_WITH_NAMESPACE: Version = [1, 1, 0];
const SURVIVES_ANY_LEASE: Version = [1, 1, 2];

const PUBLISH: &str = "for another data plane, run the reconciler with --publish-status";

pub fn examine(all: &[KubeVip], workloads: &[Document], simulator: &Simulator, report: &mut Report) {
    let is_published = containers(workloads)
        .any(|container| !container.is_scaled_to_zero && !container.flag("publish-status").is_empty());
    let announcing: Vec<_> = all.iter().filter(|kube_vip| kube_vip.announces_services).collect();
    if announcing.is_empty() {
        return without_announcer(all, is_published, simulator, report);
    }
    for kube_vip in &announcing {
        if kube_vip.is_down {
            report.add("kube-vip", format!("kube-vip ({}) has no ready Pod", kube_vip.title), "check its Pods");
        }
        version(kube_vip, simulator, report);
    }
    if !is_published {
        classes(&announcing, simulator, report);
        namespaces(&announcing, simulator, report);
    }
}

/// Whether some kube-vip holds an election just for the lease of `service`.
pub fn elects_for(all: &[KubeVip], service: &Service, simulator: &Simulator) -> bool {
    let annotations = metadata(&simulator.object(service.key())).annotations.unwrap_or_default();
    all.iter().any(|kube_vip| kube_vip.elects_for(&annotations))
}

/// Sharers of which only some have an election of their own. No lease name brings those together.
pub fn elections(all: &[KubeVip], simulator: &Simulator, report: &mut Report) {
    for address in simulator.held() {
        let holders = simulator.holders(address).into_iter().filter(|holder| simulator.settings().serves(holder));
        let (apart, others): (Vec<_>, Vec<_>) = holders.partition(|holder| elects_for(all, holder, simulator));
        if let ([one, ..], [other, ..]) = (&apart[..], &others[..]) {
            let (one, other) = (one.key(), other.key());
            let problem = format!(
                "{one} has an election of its own and shares {address} with {other}, so two nodes may announce it"
            );
            report.add("lease", problem, format!("set {OWN_ELECTION} on both or on neither"));
        }
    }
}

fn namespaces(announcing: &[&KubeVip], simulator: &Simulator, report: &mut Report) {
    let is_unwatched = |service: &&Service| {
        announcing.iter().any(|it| it.serves(service.class())) && !announcing.iter().any(|it| it.watches(service))
    };
    let unwatched: Vec<_> = simulator.served().filter(is_unwatched).map(Service::key).collect();
    if !unwatched.is_empty() {
        let problem =
            format!("kube-vip watches only its svc_namespace, and so does not announce {}", listed(unwatched));
        report.add("kube-vip", problem, "unset svc_namespace, or run a kube-vip for each namespace");
    }
}

pub fn control_plane(all: &[KubeVip], simulator: &Simulator, report: &mut Report) {
    let mut addresses: Vec<_> = all.iter().flat_map(|kube_vip| &kube_vip.control_plane).copied().collect();
    addresses.sort();
    addresses.dedup();
    for address in addresses.into_iter().filter(|address| !simulator.is_excluded(*address)) {
        if let Some(pool) = simulator.pools_overlapping(address..=address).first() {
            let problem =
                format!("pool {pool:?} has {address}, kube-vip's control-plane address, so a Service may get it");
            report.add("overlap", problem, "add it to the pool's exclude; `vipam import --cluster` does that");
        }
    }
}

fn without_announcer(all: &[KubeVip], is_published: bool, simulator: &Simulator, report: &mut Report) {
    let problem = match all.first() {
        Some(kube_vip) => format!("kube-vip ({}) announces no Services", kube_vip.title),
        None => "kube-vip was not found in a workload or a static Pod".to_owned(),
    };
    let was_announced = |service| annotation(simulator, service, names::NODE).is_some();
    if is_published {
        report.note("kube-vip", format!("{problem}; the reconciler publishes the status for another data plane"));
    } else if let Some(kube_vip) = all.iter().find(|kube_vip| kube_vip.is_partly_hidden) {
        let title = &kube_vip.title;
        report.note(
            "kube-vip",
            format!("kube-vip ({title}) has settings in a file or another object; those are not checked"),
        );
    } else if all.is_empty() && simulator.served().any(was_announced) {
        report.note("kube-vip", format!("{problem}, but it has announced Services, so it may run outside the cluster"));
    } else {
        report.add("kube-vip", problem, format!("run kube-vip with svc_enable set to true; {PUBLISH}"));
    }
}

fn version(kube_vip: &KubeVip, simulator: &Simulator, report: &mut Report) {
    let (title, upgrade) = (&kube_vip.title, format!("upgrade it to v{} or later", joined(SURVIVES_ANY_LEASE, ".")));
    let Some(version) = kube_vip.version else {
        return report
            .note("kube-vip", format!("the image of kube-vip ({title}) shows no version, so that is not checked"));
    };
    let it = format!("kube-vip v{} ({title})", joined(version, "."));
    let has_lease_elsewhere =
        |it: &&Service| annotation(simulator, it, names::LEASE).is_some_and(|name| name.contains('/'));
    if version < READS_THE_ANNOTATION {
        report.add("kube-vip", format!("{it} does not read {}", names::ADDRESSES), upgrade);
    } else if version < READS_LEASES_WITH_NAMESPACE
        && kube_vip.elects_for_each_service
        && let Some(service) = simulator.served().find(has_lease_elsewhere)
    {
        report.add(
            "kube-vip",
            format!("{it} cannot use a lease in another namespace, as {} has", service.key()),
            upgrade,
        );
    } else if version < SURVIVES_ANY_LEASE {
        let text = format!("{it} can take what vipam has written here; to share across namespaces safely, {upgrade}");
        report.note("kube-vip", text);
    }
}

fn classes(announcing: &[&KubeVip], simulator: &Simulator, report: &mut Report) {
    let ours = simulator.settings().classes().map(Some).chain(simulator.settings().serves_classless().then_some(None));
    let (announced, unannounced): (Vec<_>, Vec<_>) =
        ours.partition(|class| announcing.iter().any(|kube_vip| kube_vip.serves(*class)));
    for class in unannounced {
        let waiting: Vec<_> = simulator.served().filter(|service| service.class() == class).map(Service::key).collect();
        let mut problem = match class {
            Some(class) => format!("kube-vip does not announce the class {class}"),
            None => "kube-vip does not announce Services without a class".to_owned(),
        };
        if !waiting.is_empty() {
            problem += &format!(", such as {}", listed(&waiting));
        }
        let remedy = format!("make its lb_class_name and lb_class_only agree with classes and classless; {PUBLISH}");
        report.add_if(announced.is_empty() || !waiting.is_empty(), "kube-vip", problem, remedy);
    }
}

fn annotation(simulator: &Simulator, service: &Service, key: &str) -> Option<String> {
    metadata(&simulator.object(service.key())).annotations?.remove(key)
}
