//! How kube-vip is set up, by its DaemonSet, its static Pod or its chart's values.

use std::net::IpAddr;

use serde_json::Value;
use vipam::names::DEFAULT_CLASS;
use vipam::{Labels, Service};

use super::document::{Document, is_true, split, text};
use super::helm;
use super::workloads::{Container, containers};

pub const OWN_ELECTION: &str = "kube-vip.io/forcePerServiceElection";

pub type Version = [u32; 3];

/// One installation.
pub struct KubeVip {
    /// What it was read from, for a message.
    pub title: String,
    /// `None` if its image's tag is no version.
    pub version: Option<Version>,
    /// Its controller has found none of its Pods ready.
    pub is_down: bool,
    /// Some of its settings are in a file or in another object.
    pub is_partly_hidden: bool,
    pub announces_services: bool,
    pub elects_for_each_service: bool,
    /// kube-vip holds a separate election for a Service that asks for that.
    pub elects_on_demand: bool,
    /// The only one that it watches.
    pub namespace: Option<String>,
    /// The one that it runs in.
    pub home: Option<String>,
    pub uses_arp: bool,
    pub interface: Option<String>,
    /// The Lease that elects one node for all Services, unless each has an election.
    pub common_lease: String,
    pub class: String,
    pub serves_classless: bool,
    /// The API server's addresses, if it announces those.
    pub control_plane: Vec<IpAddr>,
}

impl KubeVip {
    pub fn all_in(documents: &[Document]) -> Vec<Self> {
        let running = containers(documents).filter(is_kube_vip).map(Self::of_container);
        let charted = documents.iter().flat_map(|document| {
            helm::values(document).into_iter().filter_map(|values| Self::of_values(document, &values))
        });
        running.chain(charted).collect()
    }

    /// As it is without flags, but for Services.
    pub fn by_default() -> Self {
        Self { announces_services: true, ..Self::configured(String::new(), |_, _| None) }
    }

    /// Whether it announces Services of `class`.
    pub fn serves(&self, class: Option<&str>) -> bool {
        self.announces_services && class.map_or(self.serves_classless, |class| class == self.class)
    }

    /// Whether it announces `service`, if it runs.
    pub fn watches(&self, service: &Service) -> bool {
        self.serves(service.class()) && self.namespace.as_ref().is_none_or(|only| *only == service.key().namespace)
    }

    /// Whether it holds an election just for the lease of the Service with these `annotations`.
    pub fn elects_for(&self, annotations: &Labels) -> bool {
        let asks = annotations.get(OWN_ELECTION).is_some_and(|value| value == "true");
        self.elects_for_each_service || (self.elects_on_demand && asks)
    }

    fn of_container(container: Container) -> Self {
        let setting = |variable: &str, flag: &str| container.variable(variable).or_else(|| container.flag(flag).pop());
        Self {
            version: container.image().split('@').next().and_then(|image| version(image.rsplit_once(':')?.1)),
            is_down: container.is_scaled_to_zero || container.has_no_ready_pod,
            home: container.workload.namespace(),
            is_partly_hidden: container.hides("svc_enable") || setting("config_file", "config-file").is_some(),
            ..Self::configured(container.workload.title(), setting)
        }
    }

    fn of_values(document: &Document, values: &Value) -> Option<Self> {
        let variables = &values["env"];
        if ["cp_enable", "svc_enable", "vip_arp"].iter().all(|name| variables[name].is_null()) {
            return None;
        }
        let setting = |variable: &str, _: &str| match (text(&variables[variable]), variable) {
            (None, "vip_address") => text(&values["config"]["address"]),
            (None, "svc_enable") => Some("true".into()),
            (value, _) => value,
        };
        Some(Self::configured(document.title(), setting))
    }

    /// `setting` takes the name of an environment variable and that of its flag.
    fn configured(title: String, setting: impl Fn(&str, &str) -> Option<String>) -> Self {
        let switch = |variable, flag| setting(variable, flag).and_then(|value| is_true(&value.into()));
        let class = setting("lb_class_name", "lbClassName").unwrap_or_else(|| DEFAULT_CLASS.into());
        let serves_classless = match switch("lb_class_legacy_handling", "lbClassNameLegacyHandling") {
            Some(false) => class.is_empty(),
            _ => switch("lb_class_only", "lbClassOnly") != Some(true),
        };
        let mut control_plane = Vec::new();
        if switch("cp_enable", "controlplane") == Some(true) {
            for list in [setting("address", "address"), setting("vip_address", "vip")].into_iter().flatten() {
                control_plane.extend(split(&list).filter_map(|address| address.parse::<IpAddr>().ok()));
            }
            control_plane.dedup();
        }
        Self {
            title,
            version: None,
            is_down: false,
            is_partly_hidden: false,
            announces_services: switch("svc_enable", "services") == Some(true),
            elects_for_each_service: switch("svc_election", "servicesElection") == Some(true),
            elects_on_demand: switch("per_service_election_on_demand", "perServiceElectionOnDemand") == Some(true),
            namespace: setting("svc_namespace", "serviceNamespace").filter(|name| !name.is_empty()),
            home: None,
            uses_arp: switch("vip_arp", "arp") == Some(true),
            interface: [setting("vip_servicesinterface", "serviceInterface"), setting("vip_interface", "interface")]
                .into_iter()
                .flatten()
                .find(|name| !name.is_empty()),
            common_lease: setting("svc_leasename", "servicesLeaseName").unwrap_or_else(|| "plndr-svcs-lock".into()),
            class,
            serves_classless,
            control_plane,
        }
    }
}

pub fn is_kube_vip(container: &Container) -> bool {
    let program = container.image().rsplit('/').next().and_then(|image| image.split([':', '@']).next());
    !container.runs("cloud-provider")
        && (matches!(program, Some("kube-vip" | "kube-vip-iptables")) || container.name() == "kube-vip")
}

/// Reads `v1.2.3` and `1.2.3-rc.0`.
fn version(tag: &str) -> Option<Version> {
    let numbers = tag.trim_start_matches('v').split(['-', '+', '_']).next()?.split('.');
    numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
