//! One thing to do to one Service, and the patch that does it.

use std::net::IpAddr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use serde_json::{Value, json};
use vipam::{Family, ServiceKey, joined, names};

use crate::findings::disagreements::Disagreement;
use crate::load::documents::metadata;

/// One patch can uncover the need for the next: adopt, then move, then publish.
pub const MAX_ROUNDS: usize = 8;

/// Those that only an allocator which vipam has replaced would remove, each with that allocator.
const FINALIZERS: [(&str, &str); 2] = [
    ("service.kubernetes.io/load-balancer-cleanup", "kube-vip-cloud-provider"),
    ("finalizer.lb.kubesphere.io/v1alpha1", "OpenELB"),
];

fn allocator_of(finalizer: &str) -> Option<&'static str> {
    FINALIZERS.into_iter().find_map(|(name, allocator)| (finalizer == name).then_some(allocator))
}

/// The allocator that has left a finalizer on `service`.
pub fn leftover_finalizer(service: &Value) -> Option<&'static str> {
    metadata(service).finalizers?.iter().find_map(|finalizer| allocator_of(finalizer))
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
        let ObjectMeta { finalizers, managed_fields, .. } = metadata(stored);
        match &self.action {
            Action::Migrate | Action::Adopt | Action::Assign | Action::Report { .. } => json!({}),
            Action::Fill(_) | Action::Tidy | Action::RemoveLease => reassign("none".into()),
            Action::Yield { .. } | Action::Drain { .. } | Action::Follow { .. } | Action::Accompany { .. } => {
                let left = self.action.leaves().into_iter().chain(self.action.not_yet());
                reassign(joined(left.chain(self.avoid.iter().copied()), ","))
            }
            // The policy goes by that entry too, so it is made to write down what it knows from it.
            Action::ReleaseFields => {
                let mut others: Vec<_> = managed_fields.into_iter().flatten().filter(|it| !is_providers(it)).collect();
                // An empty list would leave them as they are.
                others.resize_with(others.len().max(1), Default::default);
                json!({"metadata": {"annotations": {names::REASSIGN: "none"}, "managedFields": others}})
            }
            Action::RemoveFinalizer => {
                let kept: Vec<_> = finalizers.into_iter().flatten().filter(|it| allocator_of(it).is_none()).collect();
                json!({"metadata": {"finalizers": kept}})
            }
            Action::Publish(addresses) => {
                let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
                json!({"status": {"loadBalancer": {"ingress": ingress}}})
            }
        }
    }
}

fn is_providers(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(names::PROVIDER)
}

/// Whether kube-vip-cloud-provider still owns fields of `service`. A server-side apply that sets one gets a conflict.
pub fn has_providers_fields(service: &Value) -> bool {
    metadata(service).managed_fields.iter().flatten().any(is_providers)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Action {
    #[error("migrate spec.loadBalancerIP")]
    Migrate,
    #[error("adopt the status address")]
    Adopt,
    #[error("assign an address")]
    Assign,
    #[error("add an {0} address")]
    Fill(Family),
    #[error("update labels and externalIPs")]
    Tidy,
    /// kube-vip refuses vipam's lease name beside Local traffic.
    #[error("remove the lease name")]
    RemoveLease,
    #[error("leave {address} to {winner}")]
    Yield { address: IpAddr, winner: ServiceKey },
    #[error("leave {address}, whose pool {pool} is draining")]
    Drain { address: IpAddr, pool: String },
    /// `not_yet` is the Service's reservation, if it must wait elsewhere for that because two are to trade places.
    #[error("leave {address}, which {why}")]
    Follow { address: IpAddr, why: Disagreement, not_yet: Option<IpAddr> },
    /// A sharer has just moved.
    #[error("leave {address} with {with}")]
    Accompany { address: IpAddr, with: ServiceKey },
    #[error("release the fields of {}", names::PROVIDER)]
    ReleaseFields,
    #[error("remove the finalizer")]
    RemoveFinalizer,
    #[error("publish the status")]
    Publish(Vec<IpAddr>),
    /// Something that only a person can settle.
    #[error("{problem}")]
    Report { problem: String, advice: String, address: Option<IpAddr> },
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
