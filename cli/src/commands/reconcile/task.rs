//! One thing to do to one Service, and the patch that does it.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use serde_json::{Value, json};
use vipam::{Family, ServiceKey, names};

use crate::findings::disagreements::Disagreement;
use crate::load::documents::items;
use crate::print::joined;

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
    /// Further addresses that a move must not lead to, since the sharers could not follow there.
    pub avoid: Vec<IpAddr>,
}

impl Task {
    /// The same as a report of why it is not done.
    pub fn reported(&self, advice: String) -> Self {
        let action = Action::Report { problem: self.action.to_string(), advice, address: self.action.leaves() };
        Self { action, ..self.clone() }
    }

    /// The merge patch for the `stored` Service. An empty one still passes through admission.
    pub fn patch(&self, stored: &Value) -> Value {
        let reassign = |value: String| json!({"metadata": {"annotations": {names::REASSIGN: value}}});
        let without = |list: &str, is_gone: fn(&Value) -> bool| -> Vec<_> {
            items(&stored["metadata"][list]).iter().filter(|each| !is_gone(each)).cloned().collect()
        };
        match &self.action {
            Action::Migrate | Action::Adopt | Action::Assign | Action::Report { .. } => json!({}),
            Action::Fill(_) | Action::Tidy | Action::RemoveLease => reassign("none".into()),
            Action::Yield { .. } | Action::Drain { .. } | Action::Follow { .. } | Action::Accompany { .. } => {
                let left = self.action.leaves().into_iter().chain(self.action.not_yet());
                reassign(joined(left.chain(self.avoid.iter().copied()), ","))
            }
            // The policy goes by that entry too, so it is made to write down what it knows from it.
            Action::ReleaseFields => {
                let mut patch = reassign("none".into());
                let others = without("managedFields", is_providers);
                // An empty list would leave them as they are.
                patch["metadata"]["managedFields"] = if others.is_empty() { json!([{}]) } else { others.into() };
                patch
            }
            Action::RemoveFinalizer => {
                json!({"metadata": {"finalizers": without("finalizers", |each| allocator_of(each).is_some())}})
            }
            Action::Publish(addresses) => {
                let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
                json!({"status": {"loadBalancer": {"ingress": ingress}}})
            }
        }
    }
}

fn is_providers(entry: &Value) -> bool {
    entry["manager"] == names::PROVIDER
}

/// Whether kube-vip-cloud-provider still owns fields of `service`. A server-side apply that sets one gets a conflict.
pub fn has_providers_fields(service: &Value) -> bool {
    items(&service["metadata"]["managedFields"]).iter().any(is_providers)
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
    /// Leave an address for the one that a sharer has just moved to.
    Accompany {
        address: IpAddr,
        with: ServiceKey,
    },
    /// Take kube-vip-cloud-provider out of `managedFields`.
    ReleaseFields,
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
    /// The address that it moves a Service off.
    pub fn leaves(&self) -> Option<IpAddr> {
        match self {
            Self::Yield { address, .. }
            | Self::Drain { address, .. }
            | Self::Follow { address, .. }
            | Self::Accompany { address, .. } => Some(*address),
            _ => None,
        }
    }

    pub fn not_yet(&self) -> Option<IpAddr> {
        if let Self::Follow { not_yet, .. } = self { *not_yet } else { None }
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
        if *self == Self::ReleaseFields {
            return !has_providers_fields(result);
        }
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
            Self::Accompany { address, with } => write!(f, "leave {address} with {with}"),
            Self::ReleaseFields => write!(f, "release the fields of {}", names::PROVIDER),
            Self::RemoveFinalizer => f.write_str("remove the finalizer"),
            Self::Publish(_) => f.write_str("publish the status"),
            Self::Report { problem, .. } => f.write_str(problem),
        }
    }
}
