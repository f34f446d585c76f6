//! Settings can be valid and still clash with the cluster: with its nodes, its ranges or another allocator.

use anyhow::Result;
use ipnet::IpNet;
use vipam::{ServiceCidr, Settings, Simulator, Usage, joined};

use super::report::Report;
use crate::load::cluster::{Cluster, Kind};
use crate::load::documents::workloads::containers;
use crate::load::documents::{Conditions, Document, is_true, read};

/// Parts of the images of programs that give out addresses.
const ALLOCATORS: [&str; 5] =
    ["kube-vip-cloud-provider", "metallb/controller", "metallb-controller", "purelb/allocator", "openelb-controller"];

pub fn other_allocators(workloads: &[Document], report: &mut Report) {
    let running = || containers(workloads).filter(|container| !container.is_scaled_to_zero);
    for container in running() {
        let problem = format!("{} also assigns addresses", container.workload.title());
        let allocates = container.flag("run-loadbalancer").pop().and_then(|value| is_true(&value.into())) == Some(true);
        if ALLOCATORS.iter().any(|program| container.image().contains(program)) {
            report.add("other-allocator", problem, "scale it to 0 or delete it");
        } else if container.runs("kube-router") && allocates {
            report.add("other-allocator", problem, "start it with --run-loadbalancer=false");
        }
    }
    if let Some(container) = running().find(|container| container.image().contains("klipper-lb")) {
        let problem = format!("k3s ServiceLB is running ({})", container.workload.title());
        report.add("other-allocator", problem, "start k3s with --disable=servicelb");
    }
}

pub async fn overlaps(cluster: &Cluster, simulator: &Simulator, report: &mut Report) -> Result<()> {
    for node in cluster.all(Kind::NODE).await? {
        for address in node.node_addresses().filter(|address| !simulator.is_excluded(*address)) {
            let Some(pool) = simulator.pools_overlapping(address..=address).first().copied() else { continue };
            let problem = format!("pool {pool:?} has {address}, the address of node {}", node.name());
            match simulator.owners(address) {
                [] => report.add("overlap", problem, "add it to the pool's exclude"),
                owners => report.note("overlap", format!("{problem}, for {} alone", joined(owners, " and "))),
            }
        }
    }
    for object in cluster.all(Kind::SERVICE_CIDR).await? {
        for cidr in read::<Vec<String>>(object.at("/spec/cidrs"))?.iter().filter_map(|cidr| cidr.parse::<IpNet>().ok())
        {
            for pool in simulator.pools_overlapping(cidr.network()..=cidr.broadcast()) {
                report.add(
                    "overlap",
                    format!("pool {pool:?} overlaps {cidr} of the ServiceCIDR {}", object.name()),
                    "move the pool; that range is for ClusterIPs",
                );
            }
        }
    }
    Ok(())
}

pub async fn service_cidr(cluster: &Cluster, settings: &Settings, report: &mut Report) -> Result<()> {
    if !settings.guards_cluster_ips() {
        return Ok(());
    }
    let is_unready = |status: Conditions| status.find("Ready", false).is_some();
    let problem = match cluster.get(Kind::SERVICE_CIDR, None, ServiceCidr::DEFAULT).await? {
        None => "does not exist",
        Some(found) if !found.at("/metadata/deletionTimestamp").is_null() => "is terminating",
        Some(found) if read(found.at("/status")).is_ok_and(is_unready) => "is not ready",
        Some(_) => return Ok(()),
    };
    report.add(
        "cluster-ip-guard",
        format!("the ClusterIP guard cannot act: the ServiceCIDR {} {problem}", ServiceCidr::DEFAULT),
        "it needs Kubernetes 1.33; to do without it, set clusterIPGuard: false",
    );
    Ok(())
}

pub fn capacity(simulator: &Simulator, report: &mut Report) {
    let all = simulator.usage();
    for usage in
        all.iter().filter(|usage| !usage.dhcp && !usage.draining && usage.used > 0 && usage.free <= usage.used / 9)
    {
        // A full pool that was made for one Service is as it should be.
        let has_room =
            |other: &Usage| other.family == usage.family && other.auto_assign && (other.dhcp || other.free > 0);
        let is_out_of_addresses = usage.auto_assign && !all.iter().any(has_room);
        let problem =
            format!("pool {:?} has {} {} addresses free and {} used", usage.pool, usage.free, usage.family, usage.used);
        report.add_if(is_out_of_addresses, "nearly-full", problem, "add addresses or another pool to make room");
    }
    simulator.settings_warnings().into_iter().for_each(|warning| report.note("settings", warning));
}

pub fn scan(simulator: &Simulator, report: &mut Report) {
    match (simulator.hidden_by_exposed_scan().first(), simulator.settings().scans_exposed_only()) {
        (Some((address, holder)), is_in_use) => {
            let problem =
                format!("scan: exposed is not safe here: it does not see that {} holds {address}", holder.key());
            report.add_if(is_in_use, "scan", problem, "remove the scan setting, or exclude the address");
        }
        (None, false) => {
            let text = "scan: exposed would be safe here, and faster: no ClusterIP Service holds an address of a pool";
            report.note("scan", text.into());
        }
        (None, true) => {}
    }
}

/// The API server does not publish its range, so the nodePorts in use are the only evidence.
pub fn node_port_range(simulator: &Simulator, report: &mut Report) {
    let Some(range) = simulator.settings().node_port_range() else { return };
    let mut strays = simulator
        .services()
        .flat_map(|service| service.node_ports().map(move |port| (service, port)))
        .filter(|(_, port)| !range.contains(port));
    if let Some((service, port)) = strays.next() {
        let problem =
            format!("{} has nodePort {port}, outside nodePortRange {}-{}", service.key(), range.start(), range.end());
        report.add("node-port-range", problem, "set nodePortRange to the API server's --service-node-port-range");
    }
}
