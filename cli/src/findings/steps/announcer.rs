//! The fourth step: has an announcer taken the address up? A status stays when its announcer dies, so the Lease and
//! kube-vip's Pods count too.

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use vipam::{listed, names};

use super::step::{Step, Subject};
use crate::load::documents::kube_vip::KubeVip;

const STEP: &str = "announcer";

/// How many seconds this machine's clock may be ahead of the node's.
const CLOCK_SKEW: i64 = 10;

/// The node that gets the Service's traffic, if only one does.
pub fn node(subject: &Subject) -> Option<String> {
    let elected = lease(subject).and_then(|(_, lease)| holder(lease));
    let has_one_node = able(subject).next().is_none_or(|kube_vip| kube_vip.uses_arp);
    elected.or(subject.annotation(names::NODE).filter(|_| has_one_node)).map(str::to_owned)
}

pub fn step(subject: &Subject, lacks_endpoints: bool) -> Step {
    let Subject { service, traffic, .. } = subject;
    let missing: Vec<_> = service.addresses().filter(|address| !service.status().contains(address)).collect();
    let is_in_status = subject.is_published() && missing.is_empty();
    let lapsed = lease(subject).and_then(|(name, lease)| Some(format!("the Lease {name} {}", lapse(lease)?)));
    // With an election for each Service, no kube-vip stands for one that has no ready endpoint.
    let waits = lacks_endpoints && able(subject).next().is_none_or(|it| it.elects_for(subject.object.annotations()));
    match (able(subject).next(), &traffic.announcers) {
        _ if service.annotation().is_none() && !subject.is_published() => Step::skipped(STEP, "it has no address"),
        (Some(kube_vip), _) if able(subject).all(|each| each.is_down) => Step::broken(
            STEP,
            format!("kube-vip ({}) has no ready Pod", kube_vip.title),
            "start it, and check its Pods",
        ),
        _ if is_in_status && lapsed.is_none() => Step::ok(STEP, announcement(subject)),
        (None, Ok(all)) if lapsed.is_none() && all.iter().all(|kube_vip| !kube_vip.is_partly_hidden) => Step::broken(
            STEP,
            match all.first() {
                Some(it) => format!("kube-vip ({}) is not set to announce its class or its namespace", it.title),
                None => "its status lacks its address, and no kube-vip was found".into(),
            },
            "run kube-vip with svc_enable, and an lb_class_name and svc_namespace that fit; for another announcer, \
             run the reconciler with --publish-status",
        ),
        _ if waits => Step::skipped(STEP, "kube-vip waits for a ready endpoint"),
        _ if service.has_lease_with_local_traffic() => Step::broken(
            STEP,
            format!("kube-vip refuses {} beside Local traffic", names::LEASE),
            "remove that annotation",
        ),
        _ => not_taken_up(subject, lapsed.unwrap_or_else(|| "its status lacks its address".into())),
    }
}

/// kube-vip does not log that an interface is missing, which is the commonest cause, so this names the interface.
fn not_taken_up(subject: &Subject, sign: String) -> Step {
    let key = subject.service.key();
    let is_about_it = |line: &&String| {
        let words: Vec<_> = line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-').collect();
        words.contains(&key.name.as_str()) && words.contains(&key.namespace.as_str())
    };
    let logged = subject.traffic.errors.iter().rfind(is_about_it).map(|line| format!("\nkube-vip logged: {line}"));
    let (on, remedy) = match interface(subject) {
        Some(name) => {
            (format!(" on the interface {name}"), format!("check that the nodes have {name}, and read kube-vip's log"))
        }
        None => (String::new(), "check that kube-vip runs, and read its log".into()),
    };
    Step::broken(STEP, format!("no node has taken it up{on}: {sign}{}", logged.unwrap_or_default()), remedy)
}

fn announcement(subject: &Subject) -> String {
    let Some(node) = node(subject) else {
        return format!("its status has {}; no object shows who announces that", listed(subject.service.status()));
    };
    let on = interface(subject).map(|interface| format!(" on {interface}")).unwrap_or_default();
    let lease = match (lease(subject), &subject.traffic.leases) {
        (Some((name, _)), _) => format!(", and keeps the Lease {name} fresh"),
        (None, Ok(_)) => String::new(),
        (None, Err(cause)) => format!("; its Lease was not checked: {cause}"),
    };
    format!("node {node} announces it{on}{lease}")
}

/// The installations of kube-vip that are set to announce the Service.
fn able<'a>(subject: &'a Subject) -> impl Iterator<Item = &'a KubeVip> {
    subject
        .traffic
        .announcers
        .iter()
        .flatten()
        .filter(|it| it.watches(subject.service) && !subject.service.is_ignored())
}

fn interface<'a>(subject: &'a Subject) -> Option<&'a str> {
    subject.annotation(names::INTERFACE).or_else(|| able(subject).next()?.interface.as_deref())
}

fn lease<'a>(subject: &'a Subject) -> Option<(String, &'a LeaseSpec)> {
    let name = match able(subject).next().filter(|it| !it.elects_for(subject.object.annotations())) {
        None => subject.service.own_lease(),
        Some(kube_vip) if kube_vip.common_lease.contains('/') => kube_vip.common_lease.clone(),
        Some(kube_vip) => format!("{}/{}", kube_vip.home.as_ref()?, kube_vip.common_lease),
    };
    subject.traffic.leases.as_ref().ok()?.get(&name).map(|lease| (name, lease))
}

fn holder(lease: &LeaseSpec) -> Option<&str> {
    lease.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// What shows that nobody keeps the Lease.
fn lapse(lease: &LeaseSpec) -> Option<String> {
    let Some(holder) = holder(lease) else { return Some("has no holder".into()) };
    let age = Timestamp::now().as_second() - lease.renew_time.as_ref()?.0.as_second();
    (age > i64::from(lease.lease_duration_seconds?) + CLOCK_SKEW)
        .then(|| format!("was last renewed {age} s ago, by {holder}"))
}
