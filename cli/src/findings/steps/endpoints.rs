//! The fifth step: is a ready Pod behind each port? kube-proxy drops or refuses the traffic of a port that has none.

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use vipam::{Family, joined, listed};

use super::step::{Step, Subject};

const STEP: &str = "endpoints";

/// `node` is the one that announces the address.
pub fn step(subject: &Subject, node: Option<&str>) -> Step {
    let slices = match &subject.traffic.endpoints {
        Ok(all) => all.get(subject.service.key()).map_or(&[][..], Vec::as_slice),
        Err(cause) => return Step::skipped(STEP, cause),
    };
    let spec = subject.object.spec.clone().unwrap_or_default();
    if slices.iter().all(|slice| slice.endpoints.is_empty()) {
        return match spec.selector.filter(|selector| !selector.is_empty()) {
            None => Step::broken(STEP, "it has neither a selector nor endpoints", "add a selector or an EndpointSlice"),
            Some(selector) => {
                let selector = joined(selector.iter().map(|(key, value)| format!("{key}={value}")), ",");
                let remedy =
                    format!("compare it with `kubectl get pods -n {} --show-labels`", subject.service.key().namespace);
                Step::broken(STEP, format!("its selector {selector} matches no running Pod"), remedy)
            }
        };
    }
    for address in subject.service.live_addresses() {
        let family = Family::of(address).to_string();
        if slices.iter().all(|slice| slice.address_type != family || slice.endpoints.is_empty()) {
            let remedy = format!("check that spec.ipFamilies has {family}, and that the Pods have {family} addresses");
            return Step::broken(STEP, format!("it has no {family} endpoint for {address}"), remedy);
        }
    }
    let is_local = spec.external_traffic_policy.as_deref() == Some("Local");
    let mut counts = Vec::new();
    for port in spec.ports.iter().flatten() {
        match ready_for(port, slices, is_local, node) {
            Ok(count) => counts.push(format!("{count} ready for port {}", port.port)),
            Err(broken) => return broken,
        }
    }
    let place = node.filter(|_| is_local).map(|node| format!(", on node {node}")).unwrap_or_default();
    Step::ok(STEP, joined(counts, ", ") + &place)
}

fn ready_for(port: &ServicePort, slices: &[EndpointSlice], is_local: bool, node: Option<&str>) -> Result<usize, Step> {
    let (number, name) = (port.port, port.name.as_deref().unwrap_or_default());
    let has_port =
        |slice: &&EndpointSlice| slice.ports.iter().flatten().any(|it| it.name.as_deref().unwrap_or_default() == name);
    // A dual-stack Service has each Pod in a slice of each family.
    let family = slices.iter().find(|slice| !slice.endpoints.is_empty()).map(|slice| &slice.address_type);
    let of_family = slices.iter().filter(|slice| Some(&slice.address_type) == family);
    let all: Vec<_> = of_family.filter(has_port).flat_map(|slice| &slice.endpoints).collect();
    let ready: Vec<_> = all.iter().filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false)).collect();
    let here = ready.iter().filter(|it| !is_local || node.is_none() || it.node_name.as_deref() == node).count();
    let local = if is_local { "traffic is Local, and " } else { "" };
    match &port.target_port {
        _ if here > 0 => Ok(here),
        Some(IntOrString::String(target)) if all.is_empty() => Err(Step::broken(
            STEP,
            format!("port {number} has the targetPort {target:?}, and no Pod has a port of that name"),
            "correct the targetPort, or name that port in the Pod",
        )),
        _ if all.is_empty() => Err(Step::broken(
            STEP,
            format!("no EndpointSlice has a port named {name:?}, for port {number}"),
            "give the port one name in the Service and in its EndpointSlice",
        )),
        _ if ready.is_empty() => {
            let pods = all
                .iter()
                .filter_map(|it| it.target_ref.as_ref().and_then(|pod| pod.name.as_ref()).or(it.addresses.first()));
            Err(Step::broken(
                STEP,
                format!("{local}no Pod behind port {number} is ready: {}", listed(pods)),
                "`kubectl describe pod` says why one is not",
            ))
        }
        _ => Err(Step::broken(
            STEP,
            format!(
                "{local}no Pod behind port {number} is ready on node {}, which announces it",
                node.unwrap_or_default()
            ),
            "run a Pod there, have kube-vip elect a node for each Service with svc_election, or use Cluster",
        )),
    }
}
