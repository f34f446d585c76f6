//! The two steps of `--lan`. All may be well in Kubernetes while another device, or none, answers for the address.

use std::collections::BTreeSet;
use std::net::IpAddr;

use pnet_datalink::MacAddr;
use vipam::{Service, Simulator, joined};

use super::step::{State, Step};
use crate::load::documents::kube_vip::KubeVip;
use crate::load::lan;

const LAN: &str = "lan";
const TCP: &str = "tcp";

/// What the replies for `address` mean, given that `service` holds it.
pub fn devices(address: IpAddr, macs: &BTreeSet<MacAddr>, service: &Service, announcers: &[KubeVip]) -> Step {
    let is_routed = announcers.iter().find(|kube_vip| kube_vip.watches(service)).is_some_and(|it| !it.uses_arp);
    match macs.len() {
        0 if is_routed => Step::skipped(LAN, format!("nobody answers for {address}, and kube-vip is not set to")),
        0 => Step::broken(
            LAN,
            format!("nobody answers for {address} on this network"),
            "check that kube-vip announces it, and on an interface that is on this network",
        ),
        1 => Step::ok(LAN, format!("{} answers for {address}", joined(macs, ""))),
        count => Step::broken(
            LAN,
            format!("{count} devices answer for {address}: {}", joined(macs, " and ")),
            "give the other device another address, or exclude this one and run `vipam reconcile --follow-settings`",
        ),
    }
}

/// Asks for the addresses of `service` that lie in a pool, and connects to its TCP ports there.
pub fn on_the_lan(service: &Service, simulator: &Simulator, announcers: &[KubeVip]) -> Vec<Step> {
    let is_ours = |address: &IpAddr| simulator.is_pooled(*address) || service.was_assigned(*address);
    let addresses: Vec<_> = service.live_addresses().into_iter().filter(is_ours).collect();
    if addresses.is_empty() {
        return vec![Step::skipped(LAN, "it has no address that is known to be in a pool")];
    }
    let answers = lan::ask(&addresses);
    let mut steps: Vec<_> = answers.devices.iter().map(|(at, macs)| devices(*at, macs, service, announcers)).collect();
    steps.extend(answers.unseen.iter().map(|what| Step::skipped(LAN, format!("could not see {what}"))));
    if steps.iter().any(|step| step.state == State::Broken) {
        return steps;
    }
    for address in lan::nearby(addresses) {
        for port in service.ports().into_iter().filter_map(|port| port.tcp_number()) {
            steps.push(match lan::connect(address, port) {
                Ok(()) => Step::ok(TCP, format!("{address} takes a connection on port {port}")),
                Err(error) => Step::broken(
                    TCP,
                    format!("port {port} of {address}: {error}"),
                    "check that the Pod listens on the targetPort, and any NetworkPolicy, firewall or loadBalancerSourceRanges",
                ),
            });
        }
    }
    steps
}
