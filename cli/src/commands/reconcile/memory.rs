//! Keeps the ConfigMap of the `memory` setting.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::SystemTime;

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use vipam::{Memory, MemoryEntry, ServiceKey, Simulator};

use crate::load::cluster::{Cluster, Kind, call};

/// Each address in a pool with each of its holders, and when that was created.
pub type Holdings = BTreeMap<(IpAddr, ServiceKey), SystemTime>;

pub fn holdings(simulator: &Simulator) -> Holdings {
    let mut holdings = Holdings::new();
    for service in simulator.served() {
        let key = service.key();
        // What another allocator has given is only in the status.
        let adoptable = service.status().iter().copied().filter(|_| service.addresses().next().is_none());
        let pooled = service.addresses().chain(adoptable).filter(|address| simulator.is_pooled(*address));
        holdings.extend(pooled.map(|address| ((address, key.clone()), created(simulator, key))));
    }
    holdings
}

/// Since when the Service that now has that name is recorded to hold `address`.
pub fn held_since(memory: &Memory, simulator: &Simulator, service: &ServiceKey, address: IpAddr) -> Option<SystemTime> {
    let entry =
        memory.entries().iter().find(|it| it.address == address && it.holder == *service && it.until.is_none())?;
    (entry.since >= created(simulator, service)).then_some(entry.since)
}

fn created(simulator: &Simulator, service: &ServiceKey) -> SystemTime {
    simulator.created(service).and_then(|time| humantime::parse_rfc3339(time).ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Returns the entries that begin.
pub async fn record(
    cluster: &Cluster,
    (namespace, name): (&str, &str),
    holdings: &Holdings,
) -> Result<Vec<MemoryEntry>> {
    let stored = cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?;
    let stored = stored.map(|found| found.data()).unwrap_or_default();
    let mut memory = Memory::from_data(&stored);
    let begun = memory.record(holdings, SystemTime::now());
    let data = memory.to_data();
    if data.iter().any(|(key, text)| stored.get(key) != Some(text)) {
        let labels = json!({"app.kubernetes.io/name": "vipam", "app.kubernetes.io/component": "memory"});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}, "data": data});
        let api = cluster.api(Kind::CONFIG_MAP, Some(namespace));
        call(api.patch(name, &PatchParams::apply("vipam").force(), &Patch::Apply(object))).await?;
    }
    Ok(begun)
}
