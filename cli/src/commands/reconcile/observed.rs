//! What this process has seen happen. Unlike `managedFields`, no client can rewrite that.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Instant;

use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use vipam::{Service, ServiceKey};

use crate::load::cluster::Kind;

#[derive(Default)]
pub struct Observed {
    /// The addresses that its own patches have got for Services. They never displace anybody.
    pub granted: BTreeSet<(ServiceKey, IpAddr)>,
    /// Only a controller has a watch.
    pub arrivals: Option<Arrivals>,
}

/// The order in which Services came to their addresses.
#[derive(Clone, Default)]
pub struct Arrivals {
    /// Counts the watch's events. It stands still during a list, which shows no order.
    turn: u64,
    /// The LoadBalancers and the Services with `externalIPs`.
    exposed: BTreeMap<ServiceKey, Holder>,
}

#[derive(Clone)]
struct Holder {
    uid: Option<String>,
    last_turn: u64,
    addresses: BTreeMap<IpAddr, Arrival>,
}

#[derive(Clone, Copy)]
pub struct Arrival {
    pub turn: u64,
    /// `None` if a list showed it.
    pub watched: Option<Instant>,
}

impl Arrivals {
    /// Returns whether the event can call for a pass.
    pub fn note(&mut self, event: &Event<DynamicObject>) -> bool {
        if matches!(event, Event::Init | Event::Apply(_)) {
            self.turn += 1;
        }
        match event {
            Event::Init => false,
            Event::InitApply(service) => self.update(service, None),
            Event::InitDone => {
                self.exposed.retain(|_, holder| holder.last_turn == self.turn);
                true
            }
            Event::Apply(service) => self.update(service, Some(Instant::now())),
            Event::Delete(service) => self.exposed.remove(&key(service)).is_some(),
        }
    }

    pub fn of(&self, service: &ServiceKey, address: IpAddr) -> Option<Arrival> {
        self.exposed.get(service)?.addresses.get(&address).copied()
    }

    fn update(&mut self, object: &DynamicObject, watched: Option<Instant>) -> bool {
        let before = self.exposed.remove(&key(object));
        let spec = &object.data["spec"];
        let is_load_balancer = spec["type"] == "LoadBalancer";
        if !is_load_balancer && spec["externalIPs"].is_null() {
            return before.is_some();
        }
        let uid = object.metadata.uid.clone();
        let known = before.filter(|before| before.uid == uid).map(|before| before.addresses).unwrap_or_default();
        let arrival = |address| (address, known.get(&address).copied().unwrap_or(Arrival { turn: self.turn, watched }));
        let json = is_load_balancer.then(|| Kind::SERVICE.document(object).value.to_string());
        let service = json.and_then(|json| Service::from_json(&json).ok()).unwrap_or_default();
        let addresses = service.addresses().chain(service.status().iter().copied()).map(arrival).collect();
        self.exposed.insert(key(object), Holder { uid, last_turn: self.turn, addresses });
        true
    }
}

fn key(object: &DynamicObject) -> ServiceKey {
    let metadata = &object.metadata;
    ServiceKey {
        namespace: metadata.namespace.clone().unwrap_or_default(),
        name: metadata.name.clone().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use vipam::names;

    use super::*;

    fn service(uid: &str, r#type: &str, address: &str) -> DynamicObject {
        let metadata = json!({"namespace": "a", "name": "x", "uid": uid, "annotations": {names::ADDRESSES: address}});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"type": r#type}})).unwrap()
    }

    #[test]
    fn a_place_in_the_order_lasts_only_while_that_object_holds_that_address() {
        let holder = || service("1", "LoadBalancer", "192.0.2.1");
        for (events, turn) in [
            (vec![Event::Apply(holder())], Some(1)),
            (vec![Event::Init, Event::InitApply(holder()), Event::InitDone], Some(1)),
            (vec![Event::Init, Event::InitDone], None),
            (vec![Event::Delete(holder())], None),
            (vec![Event::Apply(service("1", "LoadBalancer", "192.0.2.2")), Event::Apply(holder())], Some(3)),
            (vec![Event::Apply(service("1", "NodePort", "192.0.2.1")), Event::Apply(holder())], Some(3)),
            (vec![Event::Init, Event::InitApply(service("2", "LoadBalancer", "192.0.2.1")), Event::InitDone], Some(2)),
        ] {
            let mut arrivals = Arrivals::default();
            assert!(arrivals.note(&Event::Apply(holder())));
            events.iter().for_each(|event| _ = arrivals.note(event));
            let arrival = arrivals.of(&key(&holder()), [192, 0, 2, 1].into());
            assert_eq!(arrival.map(|arrival| arrival.turn), turn, "{events:?}");
        }
    }

    #[test]
    fn an_internal_service_calls_for_no_pass() {
        assert!(!Arrivals::default().note(&Event::Apply(service("1", "ClusterIP", "192.0.2.1"))));
    }
}
