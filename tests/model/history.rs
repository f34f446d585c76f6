//! What can happen, over a dozen addresses so that clashes are common.

use std::collections::BTreeSet;

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use vipam::names::{POOL, REASSIGN, SHARE_WITH};

use crate::support::{Manifest, lb};

pub const NAMESPACES: &[&str] = &["a", "b"];

pub fn address(last: u8) -> String {
    format!("192.0.2.{last}")
}

#[derive(Clone, Debug)]
pub struct PoolConfig {
    pub first: u8,
    pub last: u8,
    pub namespace: Option<&'static str>,
    pub exclude: Option<u8>,
    pub draining: bool,
    pub auto_assign: bool,
    pub quota: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub pools: Vec<PoolConfig>,
    pub order: &'static str,
    /// The same for all pools and for a whole history, so that sharers stay lawful.
    pub sharing: &'static str,
    pub reassigns: bool,
    pub waits: bool,
    pub writes_field: bool,
    pub writes_external_ips: bool,
}

impl Config {
    pub fn packs(&self) -> bool {
        self.sharing == "ports"
    }

    /// The IPv4 addresses that only one Service may have.
    pub fn unshared(&self) -> BTreeSet<String> {
        let pools = self.pools.iter().filter(|_| self.sharing == "none");
        pools.flat_map(|pool| pool.first..=pool.last).map(address).collect()
    }

    pub fn with_pools_of(self, other: Self) -> Self {
        Self { pools: other.pools, ..self }
    }

    pub fn settings(&self) -> String {
        let pool = |(index, pool): (usize, &PoolConfig)| {
            json!({
                "name": format!("p{index}"),
                "addresses": format!("{}-{}, 2001:db8::{index}:1-2001:db8::{index}:4", address(pool.first), address(pool.last)),
                "namespaces": Vec::from_iter(pool.namespace),
                "exclude": pool.exclude.map(address),
                "draining": pool.draining,
                "autoAssign": pool.auto_assign,
                "quota": pool.quota.map(|max| json!({"max": max})),
                "sharing": self.sharing,
            })
        };
        let settings = json!({
            "pools": self.pools.iter().enumerate().map(pool).collect::<Value>(),
            "order": self.order,
            "onConflict": if self.reassigns { "reassign" } else { "reject" },
            "whenFull": if self.waits { "pending" } else { "reject" },
            "writeLoadBalancerIP": self.writes_field,
            "writeExternalIPs": self.writes_external_ips,
        });
        settings.to_string()
    }
}

pub fn config() -> impl Strategy<Value = Config> {
    let pool =
        (1..9u8, 0..5u8, weighted(0.3, select(NAMESPACES)), weighted(0.2, 1..13u8), 0..8u8, weighted(0.2, 1..4usize))
            .prop_map(|(first, more, namespace, exclude, kind, quota)| PoolConfig {
                first,
                last: first + more,
                namespace,
                exclude,
                draining: kind == 0,
                auto_assign: kind != 1,
                quota,
            });
    let order = select(&["spread", "random", "ascending", "descending"][..]);
    (prop::collection::vec(pool, 1..4), order, select(&["key", "key", "ports", "none"][..]), any::<[bool; 4]>())
        .prop_map(|(pools, order, sharing, [reassigns, waits, writes_field, writes_external_ips])| Config {
            pools,
            order,
            sharing,
            reassigns,
            waits,
            writes_field,
            writes_external_ips,
        })
}

/// One change to a Service.
#[derive(Clone, Debug)]
pub enum Edit {
    Annotation(u8),
    Field(u8),
    Exported(u8),
    Reassign,
    Pool(u8),
    Families(&'static str),
    Type(&'static str),
    Ports(&'static str),
    Key(&'static str, bool),
    Local,
    Label,
}

impl Edit {
    /// Whether it may change the Service's address.
    pub fn asks(&self) -> bool {
        !matches!(self, Self::Exported(_) | Self::Ports(_) | Self::Key(..) | Self::Local | Self::Label)
    }

    pub fn apply(&self, service: Manifest) -> Manifest {
        match self {
            Self::Annotation(last) => service.ips(&address(*last)),
            Self::Field(last) => service.field(&address(*last)),
            Self::Exported(last) => service.exported(&address(*last)),
            Self::Reassign => {
                let first = service.addresses().and_then(|list| list.split(',').next()).unwrap_or("none").to_owned();
                service.annotate(REASSIGN, first)
            }
            Self::Pool(index) => service.annotate(POOL, format!("p{index}")),
            Self::Families(policy) => service.families(policy),
            Self::Type(kind) => service.spec(&format!("type: {kind}")),
            Self::Ports(ports) => service.ports(ports),
            Self::Key(key, open) => service.sharing(key).annotate(SHARE_WITH, open.then_some("*")),
            Self::Local => service.spec("externalTrafficPolicy: Local"),
            Self::Label => service.label("touched", "yes"),
        }
    }
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        2 => (1..13u8).prop_map(Edit::Annotation),
        2 => (1..13u8).prop_map(Edit::Field),
        1 => (1..13u8).prop_map(Edit::Exported),
        1 => Just(Edit::Reassign),
        1 => (0..3u8).prop_map(Edit::Pool),
        2 => select(&["SingleStack", "PreferDualStack", "RequireDualStack"][..]).prop_map(Edit::Families),
        1 => select(&["ClusterIP", "LoadBalancer"][..]).prop_map(Edit::Type),
        5 => select(&["80", "22", "53/UDP", "80 22", "25"][..]).prop_map(Edit::Ports),
        2 => (select(&["k", "l"][..]), any::<bool>()).prop_map(|(key, open)| Edit::Key(key, open)),
        1 => Just(Edit::Local),
        1 => Just(Edit::Label),
    ]
}

/// A manifest as its author wrote it.
#[derive(Clone, Debug)]
pub struct Wish {
    namespace: &'static str,
    edits: Vec<Edit>,
}

impl Wish {
    pub fn manifest(&self, name: &str) -> Manifest {
        let plain = lb(&format!("{}/{name}", self.namespace)).families("SingleStack");
        self.edits.iter().fold(plain, |service, edit| edit.apply(service))
    }

    pub fn asks(&self) -> bool {
        self.edits.iter().any(Edit::asks)
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Creates the numbered Service, or replaces it.
    Apply(u8, Wish),
    Patch(usize, Edit),
    Delete(usize),
    EditPools(Config),
    Race(Vec<Wish>),
}

pub fn step() -> impl Strategy<Value = Step> {
    let wish = || {
        (select(NAMESPACES), prop::collection::vec(edit(), 0..3))
            .prop_map(|(namespace, edits)| Wish { namespace, edits })
    };
    prop_oneof![
        6 => (0..5u8, wish()).prop_map(|(name, wish)| Step::Apply(name, wish)),
        6 => (0..99usize, edit()).prop_map(|(index, edit)| Step::Patch(index, edit)),
        2 => (0..99usize).prop_map(Step::Delete),
        1 => config().prop_map(Step::EditPools),
        2 => prop::collection::vec(wish(), 2..6).prop_map(Step::Race),
    ]
}
