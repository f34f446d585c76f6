//! The pools and settings against the rest of the cluster.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;
use vipam::survey::{Standing, Survey};
use vipam::{ServiceCidr, Settings};

use super::report::Report;
use crate::cluster::{Cluster, Kind};
use crate::documents::items;
use crate::world::World;

const NODE: Kind = Kind::new("", "v1", "Node", "nodes");

pub async fn other_allocators(cluster: &Cluster, report: &mut Report) -> Result<()> {
    let mut service_lb = None;
    for kind in Kind::WORKLOADS {
        for workload in cluster.all(kind).await?.iter().filter(|workload| workload.value["spec"]["replicas"] != 0) {
            let name = format!("{} {}/{}", kind.name, workload.namespace().unwrap_or_default(), workload.name());
            let containers = items(&workload.value["spec"]["template"]["spec"]["containers"]);
            let runs = |program: &str| {
                containers.iter().any(|each| each["image"].as_str().is_some_and(|image| image.contains(program)))
            };
            if runs("kube-vip-cloud-provider") || runs("metallb/controller") {
                report.add("other-allocator", format!("{name} also assigns addresses"), "scale it to 0 or delete it");
            } else if runs("klipper-lb") {
                service_lb.get_or_insert(name);
            }
        }
    }
    if let Some(name) = service_lb {
        report.add(
            "other-allocator",
            format!("k3s ServiceLB is running ({name})"),
            "start k3s with --disable=servicelb",
        );
    }
    Ok(())
}

pub async fn overlaps(cluster: &Cluster, survey: &Survey<'_>, report: &mut Report) -> Result<()> {
    for node in cluster.all(NODE).await? {
        let addresses = items(&node.value["status"]["addresses"])
            .iter()
            .filter_map(|each| each["address"].as_str()?.parse::<IpAddr>().ok());
        for address in addresses.filter(|address| survey.standing(*address) != Standing::Excluded) {
            if let Some(pool) = survey.pools_overlapping(address..=address).first() {
                report.add(
                    "overlap",
                    format!("pool {pool:?} has {address}, the address of node {}", node.name()),
                    "add it to the pool's exclude",
                );
            }
        }
    }
    for object in cluster.all(Kind::SERVICE_CIDR).await? {
        for cidr in items(&object.value["spec"]["cidrs"]).iter().filter_map(|cidr| cidr.as_str()?.parse::<IpNet>().ok())
        {
            for pool in survey.pools_overlapping(cidr.network()..=cidr.broadcast()) {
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
    let problem = match cluster.get(Kind::SERVICE_CIDR, None, ServiceCidr::DEFAULT).await? {
        None => "does not exist",
        Some(found) if !found.value["metadata"]["deletionTimestamp"].is_null() => "is terminating",
        Some(_) => return Ok(()),
    };
    report.add(
        "cluster-ip-guard",
        format!("the ClusterIP guard cannot act: the ServiceCIDR {} {problem}", ServiceCidr::DEFAULT),
        "it needs Kubernetes 1.33; to do without it, set clusterIPGuard: false",
    );
    Ok(())
}

pub fn capacity(survey: &Survey, report: &mut Report) {
    for usage in survey
        .usage()
        .iter()
        .filter(|usage| !usage.dhcp && !usage.draining && usage.used > 0 && usage.free <= usage.used / 9)
    {
        let problem =
            format!("pool {:?} has {} {} addresses free and {} used", usage.pool, usage.free, usage.family, usage.used);
        report.add("nearly-full", problem, "add addresses or another pool");
    }
    survey.surprises().into_iter().for_each(|surprise| report.add("settings", surprise, "correct or remove it"));
}

/// The API server does not publish its range, so the nodePorts in use are the only evidence.
pub fn node_port_range(world: &World, report: &mut Report) {
    let Some(range) = world.settings.node_port_range() else { return };
    let services = world.objects.keys().filter_map(|key| world.snapshot.service(key));
    let mut strays = services
        .flat_map(|service| service.node_ports().map(move |port| (service, port)))
        .filter(|(_, port)| !range.contains(port));
    if let Some((service, port)) = strays.next() {
        let problem =
            format!("{} has nodePort {port}, outside nodePortRange {}-{}", service.key(), range.start(), range.end());
        report.add("node-port-range", problem, "set nodePortRange to the API server's --service-node-port-range");
    }
}
