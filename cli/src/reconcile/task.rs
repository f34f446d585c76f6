//! One thing to do to one Service, and the patch that does it.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use serde_json::{Value, json};
use vipam::{Family, ServiceKey, names};

use crate::disagreements::Disagreement;
use crate::documents::items;
use crate::output::joined;

/// One patch can uncover the need for the next: adopt, then move, then publish.
pub const MAX_ROUNDS: usize = 8;

/// Those that only an allocator which vipam has replaced would remove, each with that allocator.
const FINALIZERS: [(&str, &str); 2] = [
    ("service.kubernetes.io/load-balancer-cleanup", "kube-vip-cloud-provider"),
    ("finalizer.lb.kubesphere.io/v1alpha1", "OpenELB"),
];

fn allocator_of(finalizer: &Value) -> Option<&'static str> {
    FINALIZERS.into_iter().find_map(|(name, allocator)| (finalizer == name).then_some(allocator))
}

/// The allocator that has left a finalizer on `service`.
pub fn leftover_finalizer(service: &Value) -> Option<&'static str> {
    items(&service["metadata"]["finalizers"]).iter().find_map(allocator_of)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub key: ServiceKey,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Migrate,
    Adopt,
    Assign,
    Fill(Family),
    Tidy,
    /// Lose vipam's lease name, which kube-vip refuses beside Local traffic.
    RemoveLease,
    /// Leave an address that `winner` keeps.
    Yield {
        address: IpAddr,
        winner: ServiceKey,
    },
    Drain {
        address: IpAddr,
        pool: String,
    },
    /// Leave an address that the settings would not give.
    Follow {
        address: IpAddr,
        why: Disagreement,
        /// Its reservation, if it must wait elsewhere for that because the Services are to trade places.
        not_yet: Option<IpAddr>,
    },
    RemoveFinalizer,
    Publish(Vec<IpAddr>),
    /// Something that only a person can settle.
    Report {
        problem: String,
        advice: String,
        /// The address at issue, if any.
        address: Option<IpAddr>,
    },
}

impl Action {
    /// The merge patch for the `stored` Service. An empty one still passes through admission.
    pub fn patch(&self, stored: &Value) -> Value {
        let reassign = |value: String| json!({"metadata": {"annotations": {names::REASSIGN: value}}});
        match self {
            Self::Migrate | Self::Adopt | Self::Assign | Self::Report { .. } => json!({}),
            Self::Fill(_) | Self::Tidy | Self::RemoveLease => reassign("none".into()),
            Self::Yield { address, .. } | Self::Drain { address, .. } => reassign(address.to_string()),
            Self::Follow { address, not_yet, .. } => reassign(joined([address].into_iter().chain(not_yet), ",")),
            Self::RemoveFinalizer => {
                let others: Vec<_> = items(&stored["metadata"]["finalizers"])
                    .iter()
                    .filter(|each| allocator_of(each).is_none())
                    .collect();
                json!({"metadata": {"finalizers": others}})
            }
            Self::Publish(addresses) => {
                let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
                json!({"status": {"loadBalancer": {"ingress": ingress}}})
            }
        }
    }

    pub fn disputed_address(&self) -> Option<IpAddr> {
        match self {
            Self::Yield { address, .. } | Self::Follow { address, .. } => Some(*address),
            Self::Report { address, .. } => *address,
            _ => None,
        }
    }

    /// Whether the patch only prompts the policy, which does the work.
    pub fn needs_the_policy(&self) -> bool {
        !matches!(self, Self::RemoveFinalizer | Self::Publish(_))
    }

    /// Whether the policy has done any of this, in turning the `stored` Service into `result`.
    pub fn has_effect(&self, stored: &Value, result: &Value) -> bool {
        let differs = |part: &str| result.pointer(part) != stored.pointer(part);
        differs("/metadata/annotations") || differs("/spec") || (*self == Self::Tidy && differs("/metadata/labels"))
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Migrate => f.write_str("migrate spec.loadBalancerIP"),
            Self::Adopt => f.write_str("adopt the status address"),
            Self::Assign => f.write_str("assign an address"),
            Self::Fill(family) => write!(f, "add an {family} address"),
            Self::Tidy => f.write_str("update labels and externalIPs"),
            Self::RemoveLease => f.write_str("remove the lease name"),
            Self::Yield { address, winner } => write!(f, "leave {address} to {winner}"),
            Self::Drain { address, pool } => write!(f, "leave {address}, whose pool {pool} is draining"),
            Self::Follow { address, why, .. } => write!(f, "leave {address}, which {why}"),
            Self::RemoveFinalizer => f.write_str("remove the finalizer"),
            Self::Publish(_) => f.write_str("publish the status"),
            Self::Report { problem, .. } => f.write_str(problem),
        }
    }
}
