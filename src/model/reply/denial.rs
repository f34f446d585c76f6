//! Every reason to refuse a request, and its wording.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use crate::model::address::{Family, MAX_PER_SERVICE};
use crate::model::service::ServiceKey;
use crate::model::service::names::{ADDRESSES, IGNORE, LEASE, POOL, REASSIGN, REPLACES, SHARE_WITH, SHARING_KEY};
use crate::model::settings::Mistakes;
use crate::model::sharing::Obstacle;
use crate::model::text::{Clipped, bare, joined, listed, quoted};

/// Long enough for the API server's whole RBAC complaint.
pub(crate) const CAUSE_CHARACTERS: usize = 400;

const INVALID_REQUEST: &str = "invalid-request";

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("cannot read {what}: {}", Clipped(cause, CAUSE_CHARACTERS))]
    Unreadable { what: &'static str, cause: String },

    #[error("cannot read {}: {}; {}", lookup.kind(), Clipped(cause, CAUSE_CHARACTERS), lookup.remedy(cause))]
    LookupFailed { lookup: Lookup, cause: String },

    #[error("the settings are invalid: {0}")]
    InvalidSettings(Mistakes),

    #[error("the ConfigMap {} that holds the pools does not exist; create it or correct the configMap setting", bare(.0))]
    NoConfigMap(String),

    #[error("the ConfigMap {} that holds the pools has mistakes: {mistakes}", bare(config_map))]
    InvalidConfigMap { config_map: String, mistakes: Mistakes },

    #[error("{0} addresses are requested, but the limit for one Service is {MAX_PER_SERVICE}")]
    TooManyAddresses(usize),

    #[error("{} in {ADDRESSES} is neither an address nor a hostname; write plain addresses, separated by commas", quoted(.0))]
    MalformedItem(String),

    #[error(
        "{} in {annotation} is not a plain IP address; correct it, or remove it to have one assigned",
        quoted(item)
    )]
    MalformedPeerItem { item: String, annotation: &'static str },

    #[error("spec.loadBalancerIP {} is not a plain IP address; correct it, or remove it to have one assigned", quoted(.0))]
    MalformedField(String),

    #[error(
        "spec.loadBalancerIP {} is not among the addresses in {annotation} ({}); make them agree or remove the field",
        quoted(field),
        quoted(list)
    )]
    FieldsDisagree { field: String, annotation: &'static str, list: String },

    #[error("RequireDualStack needs an {0} address too; add one to {ADDRESSES}, or use PreferDualStack")]
    FamilyNotNamed(Family),

    #[error(
        "{LEASE} needs externalTrafficPolicy Cluster: with Local, kube-vip refuses the Service or exits; remove the \
         annotation, or use Cluster"
    )]
    LeaseWithLocalTraffic,

    #[error("{IGNORE} cannot be removed through services/status; remove it from the Service itself")]
    ServedThroughStatus,

    #[error("{address} is held by {holder}, {obstacle}")]
    Held { address: IpAddr, holder: ServiceKey, obstacle: Obstacle },

    #[error("{0} is held by an IPAddress object; ask for another address")]
    HeldByIpAddress(IpAddr),

    #[error("{0} is being given out to another Service; try again")]
    InFlight(IpAddr),

    #[error("the policy's list of Services is far behind the API server; try again")]
    StaleList,

    #[error("{address} has just been given to {winner}; send the request again")]
    Overtaken { address: IpAddr, winner: ServiceKey },

    #[error("{address} cannot be given, as {winner} came first: {}; send the request again", listed(pools))]
    OvertakenAtQuota { address: IpAddr, winner: String, pools: Vec<Unavailable> },

    #[error("{address} may be on its way to {earlier}, which came first and is not stored yet; send the request again")]
    Undecided { address: IpAddr, earlier: ServiceKey },

    #[error("{partner} has just been given {address} under the same sharing key; send the request again")]
    PartnerCameFirst { address: IpAddr, partner: ServiceKey },

    #[error("the policy's list of IPAddresses is far behind the API server; send the request again")]
    StaleTickets,

    #[error("{0} is excluded from the pools; ask for another address")]
    Excluded(IpAddr),

    #[error("{address} is reserved for {}; ask for another address", listed(owners))]
    Reserved { address: IpAddr, owners: Vec<ServiceKey> },

    #[error(
        "{address} is reserved for {predecessor}, which this Service replaces; move that entry to it with `vipam lock`, \
         and send it again once the new lock is in force"
    )]
    LockedForPredecessor { address: IpAddr, predecessor: ServiceKey },

    #[error("{address} cannot be given: {}; ask for another address", listed(pools))]
    NotPermitted { address: IpAddr, pools: Vec<Unavailable> },

    #[error("{} is in no pool, and outsidePools is reject; ask for an address in a pool, or for none", quoted(.0))]
    OutsidePools(String),

    #[error(
        "{address} is not in the pool {} that {annotation} names; remove one of the two, or leave the address with {REASSIGN}",
        quoted(pool)
    )]
    NotInNamedPool { address: IpAddr, pool: String, annotation: &'static str },

    #[error("{POOL} names {}, but there is no such pool; {}", quoted(name), suggestion(guess.as_deref()))]
    UnknownPool { name: String, guess: Option<String> },

    #[error(
        "{annotation} cannot be followed: pool {} is not for this Service; name another pool or remove the annotation",
        quoted(pool)
    )]
    PoolOutOfScope { pool: String, annotation: &'static str },

    #[error(
        "no pool offers addresses to {service}, because {} is empty; give that key addresses, or remove it",
        bare(key)
    )]
    Closed { key: String, service: ServiceKey },

    #[error(
        "no pool offers {family} addresses to {service}; add one, name one with {POOL}, or ask for other ipFamilies"
    )]
    NoPool { family: Family, service: ServiceKey },

    #[error(
        "no {family} address is free: {}; delete a Service that holds one, or ask for more addresses",
        listed(pools)
    )]
    Exhausted { family: Family, pools: Vec<Unavailable> },

    #[error("{partner} has the same sharing key on {address}")]
    KeyIsElsewhere { address: IpAddr, partner: ServiceKey },

    #[error("cannot join {partner} on its address: {cause}")]
    CannotJoin { partner: ServiceKey, cause: Box<Denial> },
}

impl Denial {
    pub fn unreadable(what: &'static str, cause: impl Display) -> Self {
        Self::Unreadable { what, cause: cause.to_string() }
    }

    /// One of a few words that stay the same from release to release, for counting.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unreadable { .. }
            | Self::TooManyAddresses(_)
            | Self::MalformedItem(_)
            | Self::MalformedPeerItem { .. }
            | Self::MalformedField(_)
            | Self::FieldsDisagree { .. }
            | Self::FamilyNotNamed(_)
            | Self::LeaseWithLocalTraffic
            | Self::ServedThroughStatus
            | Self::NotInNamedPool { .. }
            | Self::UnknownPool { .. } => INVALID_REQUEST,
            Self::LookupFailed { .. } | Self::StaleList | Self::StaleTickets => "lookup-failed",
            Self::InvalidSettings(_) | Self::NoConfigMap(_) | Self::InvalidConfigMap { .. } => "invalid-settings",
            Self::Held { .. } | Self::HeldByIpAddress(_) | Self::KeyIsElsewhere { .. } => "held",
            Self::InFlight(_) | Self::Undecided { .. } => "in-flight",
            Self::Overtaken { .. } | Self::OvertakenAtQuota { .. } | Self::PartnerCameFirst { .. } => "overtaken",
            Self::NotPermitted { pools, .. } | Self::Exhausted { pools, .. }
                if pools.iter().any(|pool| matches!(pool, Unavailable::AtQuota { .. })) =>
            {
                "quota"
            }
            Self::Excluded(_)
            | Self::Reserved { .. }
            | Self::LockedForPredecessor { .. }
            | Self::NotPermitted { .. }
            | Self::OutsidePools(_)
            | Self::PoolOutOfScope { .. } => "not-permitted",
            Self::NoPool { .. } | Self::Closed { .. } => "no-pool",
            Self::Exhausted { .. } => "pool-full",
            Self::CannotJoin { cause, .. } => cause.reason(),
        }
    }

    /// Whether the address is at fault, so that another could do. Otherwise the world could not be seen.
    pub fn is_conflict(&self) -> bool {
        match self {
            Self::LookupFailed { .. }
            | Self::InFlight(_)
            | Self::InvalidSettings(_)
            | Self::NoConfigMap(_)
            | Self::InvalidConfigMap { .. } => false,
            Self::CannotJoin { cause, .. } => cause.is_conflict(),
            _ => true,
        }
    }

    /// Whether a lookup failed for want of a right, so that trying again is no use.
    pub fn is_for_lack_of_right(&self) -> bool {
        matches!(self, Self::LookupFailed { cause, .. } if is_forbidden(cause) || is_not_granted(cause))
    }

    /// Whether the request is at fault in itself, whatever the cluster holds.
    pub fn is_invalid_request(&self) -> bool {
        self.reason() == INVALID_REQUEST && !matches!(self, Self::UnknownPool { .. } | Self::NotInNamedPool { .. })
    }
}

/// Whether a lookup failed because the policy may not read that kind, or the cluster does not serve it.
pub(crate) fn is_lasting(cause: &str) -> bool {
    is_forbidden(cause) || is_not_granted(cause) || is_not_served(cause)
}

/// Kubewarden's words for a kind that the cluster does not have.
pub(crate) fn is_not_served(cause: &str) -> bool {
    cause.contains("Cannot find resource")
}

/// By RBAC.
fn is_forbidden(cause: &str) -> bool {
    cause.to_ascii_lowercase().contains("forbidden")
}

/// By the policy's own declaration.
fn is_not_granted(cause: &str) -> bool {
    cause.contains("has not been granted")
}

fn suggestion(guess: Option<&str>) -> String {
    guess.map_or_else(|| "correct or remove the annotation".into(), |guess| format!("did you mean {}?", quoted(guess)))
}

/// Why one pool has nothing for a Service.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("pool {} is not for this Service", quoted(.0))]
    OutOfScope(String),

    #[error("pool {} is draining", quoted(.0))]
    Draining(String),

    #[error("pool {} has a quota of {max} and this tenant holds {used}", quoted(pool))]
    AtQuota { pool: String, max: usize, used: usize },

    #[error("pool {} has 0 of {size} left", quoted(pool))]
    Full { pool: String, size: u128 },

    /// The address of a peer's sharing key, which the Service would have taken if it could.
    #[error("it {0}")]
    Shared(Box<Denial>),
}

impl Display for Obstacle {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("which vipam does not serve; ask for another address"),
            Self::PoolForbids => f.write_str("and its pool has sharing: none; ask for another address"),
            Self::NoConsent { same_owner: true } => write!(f, "and the two have no {SHARING_KEY} in common"),
            Self::NoConsent { same_owner: false } => write!(
                f,
                "which has another owner; ask for another address, or give both one {SHARING_KEY} and list each \
                 other's namespace in {SHARE_WITH}"
            ),
            Self::NotHandedOver => f.write_str(
                "which has another owner; to take its place, the settings must reserve the address for this Service \
                 and not for that one",
            ),
            Self::Port { port, replaceable: false } => {
                write!(f, "which also uses port {port}; choose another port or address")
            }
            Self::Port { port, replaceable: true } => write!(
                f,
                "which also uses port {port}; choose another port or address, or for a rename, name it in {REPLACES}"
            ),
            Self::TrafficPolicy => f.write_str(
                "and with externalTrafficPolicy Local they can share it only if they select the same pods; use Cluster \
                 on both, or equal selectors",
            ),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Lookup {
    Services,
    Namespace,
    ConfigMap,
    IpAddresses,
    AccessReview,
}

impl Lookup {
    pub fn failed(self) -> impl Fn(String) -> Denial {
        move |cause| Denial::LookupFailed { lookup: self, cause }
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Services => "v1 Service",
            Self::Namespace => "v1 Namespace",
            Self::ConfigMap => "v1 ConfigMap",
            Self::AccessReview => "authorization.k8s.io/v1 SubjectAccessReview",
            Self::IpAddresses => "networking.k8s.io/v1 IPAddress",
        }
    }

    fn remedy(self, cause: &str) -> String {
        let (verbs, resource): (&[_], _) = match self {
            Self::Services => (&["get", "list", "watch"], "services"),
            Self::Namespace => (&["get"], "namespaces"),
            Self::ConfigMap => (&["get"], "configmaps"),
            Self::AccessReview => (&["create"], "subjectaccessreviews.authorization.k8s.io"),
            Self::IpAddresses => (&["get", "list", "watch"], "ipaddresses.networking.k8s.io"),
        };
        if is_forbidden(cause) {
            format!("grant {} on {resource} to the ServiceAccount that runs the policy", joined(verbs, ", "))
        } else if is_not_granted(cause) {
            format!(
                "allow {} in the policy's contextAwareResources, and the lookup in its hostCapabilities",
                self.kind()
            )
        } else {
            "no address is given while that is unknown, so try again".into()
        }
    }
}
