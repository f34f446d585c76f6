//! What would go wrong if the planned Services were created at once, as Helm creates them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;

use anyhow::Result;
use serde_json::Value;
use vipam::{Admission, Reason, Simulator};

use crate::load::documents::parse_service;

/// A value that the API server gives to only one Service.
#[derive(Clone, PartialEq, Eq, Debug, PartialOrd, Ord, thiserror::Error)]
enum Allocation {
    #[error("nodePort {0}")]
    NodePort(i32),
    #[error("a ClusterIP")]
    ClusterIp(IpAddr),
}

impl Allocation {
    fn all_of(service: &Value) -> Result<BTreeSet<Self>> {
        let service = parse_service(service)?;
        Ok(service.node_ports().map(Self::NodePort).chain(service.cluster_ips().map(Self::ClusterIp)).collect())
    }
}

struct Racer {
    name: String,
    /// What it gets when it is created in its turn.
    planned: Vec<IpAddr>,
    /// What it asks the API server for when it sees none of the others, and the part of that which its manifest sets.
    allocations: BTreeSet<Allocation>,
    pinned: BTreeSet<Allocation>,
}

pub struct Races {
    /// What Services that are all created at once would see.
    before: Simulator,
    racers: Vec<Racer>,
    /// The first racer to reach for each thing.
    by_address: BTreeMap<IpAddr, usize>,
    by_allocation: BTreeMap<Allocation, usize>,
    /// Those that were assigned another address than if they had come first.
    pub placed_by_order: Vec<String>,
}

impl Races {
    pub fn new(before: Simulator) -> Self {
        let (racers, by_address, by_allocation, placed_by_order) = Default::default();
        Self { before, racers, by_address, by_allocation, placed_by_order }
    }

    /// Decides the create again as if none of the others were stored yet, and says what would go wrong.
    pub fn enter(&mut self, name: &str, object: &Value, in_turn: &Admission) -> Result<Option<String>> {
        let Ok(blind) = self.before.review(object, None) else { return Ok(None) };
        let racer = Racer {
            name: name.to_owned(),
            planned: addresses(in_turn),
            allocations: Allocation::all_of(blind.object.as_ref().unwrap_or(object))?,
            pinned: Allocation::all_of(object)?,
        };
        let reached_for = addresses(&blind);
        if reached_for != racer.planned {
            self.placed_by_order.push(name.to_owned());
        }
        let warning = self
            .pinned_twice(&racer)
            .or_else(|| needs_its_partner(in_turn, &reached_for))
            .or_else(|| self.address_collision(&racer, &reached_for))
            .or_else(|| self.guard_collision(&racer));

        let index = self.racers.len();
        for address in reached_for {
            self.by_address.entry(address).or_insert(index);
        }
        for allocation in &racer.allocations {
            self.by_allocation.entry(allocation.clone()).or_insert(index);
        }
        self.racers.push(racer);
        Ok(warning)
    }

    fn rivals<'a>(&'a self, wanted: &'a BTreeSet<Allocation>) -> impl Iterator<Item = (&'a Allocation, &'a Racer)> {
        wanted.iter().filter_map(|allocation| Some((allocation, &self.racers[*self.by_allocation.get(allocation)?])))
    }

    fn pinned_twice(&self, racer: &Racer) -> Option<String> {
        let (what, other) = self.rivals(&racer.pinned).find(|(what, other)| other.pinned.contains(what))?;
        Some(format!("would collide with {} on {what}, which both set, in any order; change it in one", other.name))
    }

    fn address_collision(&self, racer: &Racer, reached_for: &[IpAddr]) -> Option<String> {
        let (address, other) = reached_for.iter().find_map(|address| {
            let other = &self.racers[*self.by_address.get(address)?];
            let are_sharers = other.planned.contains(address) && racer.planned.contains(address);
            (!are_sharers).then_some((address, other))
        })?;
        if racer.allocations.is_disjoint(&other.allocations) {
            return Some(format!(
                "would collide with {} on {address} if both were created at once, and no guard would stop the \
                 duplicate, only the recheck; rename one or reserve an address, as `vipam lock` does",
                other.name
            ));
        }
        Some(refusal(other, address))
    }

    fn guard_collision(&self, racer: &Racer) -> Option<String> {
        self.rivals(&racer.allocations).next().map(|(what, other)| refusal(other, what))
    }
}

fn addresses(admission: &Admission) -> Vec<IpAddr> {
    admission.grants.iter().map(|grant| grant.address).filter(|address| !address.is_unspecified()).collect()
}

fn needs_its_partner(in_turn: &Admission, reached_for: &[IpAddr]) -> Option<String> {
    let mut only_in_turn = in_turn.grants.iter().filter(|grant| !reached_for.contains(&grant.address));
    only_in_turn.find_map(|grant| match &grant.reason {
        Reason::SharedWith(partner) | Reason::TakenOverFrom(partner) => {
            Some(format!("gets {partner}'s address only if it is created after it"))
        }
        _ => None,
    })
}

fn refusal(other: &Racer, what: impl Display) -> String {
    format!(
        "would collide with {} on {what} if both were created at once: one is refused, and is again after a rollback; \
         rename one or reserve an address, as `vipam lock` does",
        other.name
    )
}
