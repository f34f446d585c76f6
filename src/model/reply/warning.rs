//! Everything that the user is told about an admitted request, and its wording.

use std::net::IpAddr;

use super::denial::{CAUSE_CHARACTERS, Denial, Unavailable};
use crate::model::address::{Family, Item};
use crate::model::service::names::{ADDRESSES, LEASE, REASSIGN};
use crate::model::service::{Peers, PortRange, Service, ServiceKey, UnreadableValue, spelling};
use crate::model::text::{Clipped, bare, listed, quoted};

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Warning {
    #[error("vipam handles only Services and left this {} alone; check the rules that sent it here", quoted(.0))]
    NotAService(String),

    #[error("{0} is in no pool")]
    OutsidePools(IpAddr),

    #[error("got {} in place of {}: {cause}", quoted(got), quoted(wanted))]
    Substituted { wanted: String, got: String, cause: Denial },

    #[error("admitted without an address, and the next update tries again: {0}")]
    Pending(Denial),

    #[error("{REASSIGN} is not carried out yet: {0}")]
    ReassignPostponed(Denial),

    #[error("got an address from pool {} instead: {}", quoted(pool), listed(because))]
    Spilled { pool: String, because: Vec<Unavailable> },

    #[error("admitted with one IP family: {0}")]
    FamilyMissing(Denial),

    #[error(
        "left alone: the status has {}, which no pool gives it; to keep that, write it to {ADDRESSES}, or to leave it, to {REASSIGN}",
        listed(.0)
    )]
    ForeignStatus(Vec<IpAddr>),

    #[error(
        "kube-vip up to v1.2.3 goes on announcing {} after this change of type, though another Service may get it now; \
         restart kube-vip",
        listed(.0)
    )]
    StillAnnounced(Vec<IpAddr>),

    #[error("the Service is being deleted, so its addresses stay as they are")]
    Terminating,

    #[error("{partner} has the same sharing key but another address; to join it, set {REASSIGN} to {address}")]
    ApartFromKey { address: IpAddr, partner: ServiceKey },

    #[error(
        "{partner} shares the address under the lease {}, so two nodes may announce it; give both one {LEASE}",
        quoted(lease)
    )]
    LeasesDiffer { partner: ServiceKey, lease: String },

    #[error(
        "{partner} shares the address with the other externalTrafficPolicy, so two nodes may announce it; give both \
         the same policy"
    )]
    TrafficPoliciesDiffer { partner: ServiceKey },

    #[error("{}", Denial::LeaseWithLocalTraffic)]
    LeaseWithLocalTraffic,

    #[error(
        "{partner} shares {address} but selects other pods, so with externalTrafficPolicy Local one of the two may get \
         no traffic; give both one selector"
    )]
    SelectorsDiffer { address: IpAddr, partner: ServiceKey },

    #[error("{} in {} is not a plain IP address, and was passed over", quoted(&.0.value), .0.annotation)]
    Unreadable(UnreadableValue),

    #[error("{} in {place} was passed over: {why}", quoted(value))]
    PassedOver { place: &'static str, value: String, why: PassedOver },

    #[error("the annotation {} is not read; did you mean {intended}?", bare(typed))]
    Misspelt { typed: String, intended: &'static str },

    #[error("the label {0} is not read; move it to the annotations")]
    AmongLabels(&'static str),

    #[error(
        "kube-vip does not announce {} in spec.externalIPs; to make that the Service's address, write it to {ADDRESSES}",
        listed(.0)
    )]
    NotAnnounced(Vec<IpAddr>),

    #[error("{address} was removed from spec.externalIPs: {cause}")]
    ExternalIpRemoved { address: IpAddr, cause: Denial },

    #[error(
        "the Service is dual stack, so it has {} too; add that to {ADDRESSES} in the manifest, or use SingleStack",
        listed(.0)
    )]
    Extended(Vec<Item>),

    #[error("not checked against Services that are being created at the same instant: {0}")]
    NotRechecked(Denial),

    #[error("a Service of this name exists, and this one is given nothing new: {0}")]
    NameTaken(Denial),

    #[error(
        "{0} is an {family} address, but the Service has no {family} ClusterIP to send its traffic to; remove it, or set \
         ipFamilyPolicy and ipFamilies",
        family = Family::of(*.0)
    )]
    FamilyLacking(IpAddr),

    #[error(
        "no nodePort of this cluster lies in nodePortRange {}-{}, so the race guard was skipped; set it to the API server's range",
        .0.first, .0.last
    )]
    WrongNodePortRange(PortRange),

    #[error("every nodePort in nodePortRange is taken, so the race guard was skipped")]
    NoNodePortLeft,

    #[error(
        "a Service created at the same instant could get this address too: it has no nodePort to guard it with, and \
         {0}; mend that, or set raceGuard to always, or accept it with clusterIPGuard: false"
    )]
    Unguarded(NoClusterIp),

    #[error(
        "a Service created at the same instant could {0}; to prevent that, install vipam's Helm chart on Kubernetes 1.33 \
         or later, for the recheck and the rights that clusterIPGuard lacks"
    )]
    Alone(Risk),
}

/// The annotations of `service` that vipam would read if they were not misspelt or among the labels, but for those that
/// the `stored` Service has too.
pub(crate) fn near_misses(service: &Service, stored: Option<&Service>, peers: Peers) -> Vec<Warning> {
    let is_new = |key: &&String| stored.is_none_or(|stored| !stored.unread_annotations.contains(key));
    let misspelt =
        |key: &String| Some(Warning::Misspelt { intended: spelling::intended(key, peers)?, typed: key.clone() });
    let is_new_label = |key: &&str| service.label(key).is_some() && stored.is_none_or(|old| old.label(key).is_none());
    let misplaced = spelling::known(peers).filter(is_new_label).map(Warning::AmongLabels);
    service.unread_annotations.iter().filter(is_new).filter_map(misspelt).chain(misplaced).collect()
}

/// What only the recheck can prevent.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Risk {
    #[error("get this address too")]
    Duplicate,

    #[error("take the namespace over its quota")]
    Quota,
}

/// Why a request for an address or a pool has no effect.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum PassedOver {
    #[error("it is in no pool")]
    InNoPool,

    #[error("there is no such pool")]
    NoSuchPool,

    #[error("{0} comes first")]
    Overruled(&'static str),
}

/// Why the ClusterIP guard could not act.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NoClusterIp {
    #[error("the policy cannot get ServiceCIDRs and IPAddresses ({})", Clipped(.0, CAUSE_CHARACTERS))]
    Unreadable(String),

    #[error("the ServiceCIDR \"kubernetes\" is missing, is terminating or not ready, or lacks its family")]
    NoRange,

    #[error("every ClusterIP that it could be guarded with is taken")]
    NoneFree,
}
