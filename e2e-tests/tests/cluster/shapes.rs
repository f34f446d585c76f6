//! Five requests at once for a pool of sixteen, in each shape that people have. docs/uniqueness.md has the results.

use serde_json::{Value, json};
use vipam_e2e::{Api, load_balancer};

/// The memory is the one that the chart adds by default.
pub const SETTINGS: &str = "{memory: {namespace: vipam, name: vipam-memory}, pools: [
    {name: lan, addresses: [192.0.2.1-192.0.2.16, '2001:db8::1-2001:db8::10'], namespaces: [default, other]},
    {name: limited, addresses: 198.51.100.1-198.51.100.16, namespaces: [limited], quota: {max: 2}},
    {name: team, addresses: 198.51.100.101-198.51.100.116, namespaces: [red-a, red-b],
        quota: {max: 2, perNamespaceLabel: team}},
    {name: edge, addresses: 203.0.113.1-203.0.113.16, autoAssign: false},
    {name: old, addresses: 198.18.0.1-198.18.0.16, autoAssign: false},
    {name: locked, addresses: 198.19.0.1-198.19.0.16, namespaces: [locked]}],
    reservations: {locked/s0x: 198.19.0.1, locked/s1x: 198.19.0.1, locked/s2x: 198.19.0.2, locked/s3x: 198.19.0.3,
        locked/s4x: 198.19.0.4}}";

pub const RACERS: usize = 5;
pub const QUOTA: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    NoNodePorts,
    PinnedNodePorts,
    Mixed,
    DualStackBesideIPv6,
    OneAsks,
    KeysOnOtherPorts,
    KeysOnBothProtocols,
    DualStackKeys,
    PairBesideInternal,
    OneRestored,
    Quota,
    /// The quota of a team, from its two namespaces.
    TeamQuota,
    /// Two name an address of their own, and the same second one.
    TwoAddresses,
    /// Two are assigned an address, and have the same `externalIPs` entry in another pool.
    ExternalIps,
    Locked,
    Turns,
    TurnsInTwoNamespaces,
    TurnBesideCreates,
    Moves,
    MovesWithoutNodePorts,
}

impl Shape {
    /// Those that the guards alone keep apart.
    pub const GUARDED: [Self; 5] =
        [Self::Plain, Self::NoNodePorts, Self::PinnedNodePorts, Self::Mixed, Self::DualStackBesideIPv6];
    /// Those that the guards keep apart with Kubewarden's default rights.
    pub const GUARDED_ALONE: [Self; 7] = [
        Self::Plain,
        Self::NoNodePorts,
        Self::PinnedNodePorts,
        Self::Mixed,
        Self::OneAsks,
        Self::KeysOnOtherPorts,
        Self::DualStackKeys,
    ];
    /// The creates that take the recheck, or vipam's webhook.
    pub const RECHECKED: [Self; 10] = [
        Self::OneAsks,
        Self::KeysOnOtherPorts,
        Self::KeysOnBothProtocols,
        Self::DualStackKeys,
        Self::PairBesideInternal,
        Self::OneRestored,
        Self::Quota,
        Self::TeamQuota,
        Self::TwoAddresses,
        Self::ExternalIps,
    ];
    /// The updates that get no new nodePort, and so have no guard.
    pub const UNGUARDED: [Self; 4] =
        [Self::Turns, Self::TurnsInTwoNamespaces, Self::TurnBesideCreates, Self::MovesWithoutNodePorts];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::GUARDED.into_iter().chain(Self::RECHECKED).chain([Self::Locked, Self::Moves]).chain(Self::UNGUARDED)
    }

    /// Makes the namespaces that the shapes need.
    pub fn prepare(api: &Api) {
        ["limited", "locked", "other"].into_iter().for_each(|name| api.create_namespace(name, json!({})));
        ["red-a", "red-b"].into_iter().for_each(|name| api.create_namespace(name, json!({"team": "red"})));
    }

    /// The patch that the racer sends, if it does not race with its create.
    pub fn update(self, racer: usize) -> Option<&'static str> {
        match (self, racer) {
            (Self::Turns | Self::TurnsInTwoNamespaces, _) | (Self::TurnBesideCreates, 0) => {
                Some("spec: {type: LoadBalancer}")
            }
            (Self::Moves | Self::MovesWithoutNodePorts, _) => Some("metadata: {annotations: {vipam.io/pool: lan}}"),
            _ => None,
        }
    }

    /// Whether its first two Services may have one address together.
    pub fn has_partners(self) -> bool {
        matches!(self, Self::PairBesideInternal | Self::Locked)
    }

    pub fn service(self, round: usize, racer: usize) -> Value {
        let none = "spec: {allocateLoadBalancerNodePorts: false}".to_owned();
        let pinned = format!("spec: {{ports: [{{port: 80, nodePort: {}}}]}}", 30_000 + racer);
        let address = format!("192.0.2.{}", round % 16 + 1);
        let patch = match (self, racer) {
            (Self::NoNodePorts, _) | (Self::Mixed, 0 | 1) => none,
            (Self::PinnedNodePorts, _) | (Self::Mixed, 2 | 3) => pinned,
            (Self::DualStackBesideIPv6, 0..3) => "spec: {ipFamilyPolicy: RequireDualStack}".into(),
            (Self::DualStackBesideIPv6, _) => "spec: {ipFamilies: [IPv6]}".into(),
            (Self::OneAsks, 0) => format!("spec: {{loadBalancerIP: {address}}}"),
            (Self::KeysOnOtherPorts, _) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}}, spec: {{ports: [{{port: {}}}]}}",
                80 + racer
            ),
            (Self::KeysOnBothProtocols, _) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}}, spec: {{ports: [{{port: {}, protocol: {}}}]}}",
                80 + racer,
                ["TCP", "UDP"][racer % 2]
            ),
            (Self::DualStackKeys, _) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}-{racer}}}}},
                 spec: {{ipFamilyPolicy: RequireDualStack, ports: [{{port: {}}}]}}",
                80 + racer
            ),
            (Self::PairBesideInternal, 0 | 1) => format!(
                "metadata: {{annotations: {{vipam.io/sharing-key: k{round}}}}}, spec: {{ports: [{{port: 53, protocol: {}}}]}}",
                ["TCP", "UDP"][racer]
            ),
            (Self::PairBesideInternal, _) => "spec: {type: ClusterIP}".into(),
            (Self::TwoAddresses, 0 | 1) => format!(
                "metadata: {{annotations: {{kube-vip.io/loadbalancerIPs: '203.0.113.{},203.0.113.9'}}}}",
                racer + 1
            ),
            (Self::ExternalIps, 0 | 1) => {
                "metadata: {annotations: {vipam.io/pool: lan}}, spec: {externalIPs: [203.0.113.9]}".into()
            }
            (Self::Locked, _) => {
                return load_balancer(&format!("locked/s{racer}x"), &format!("spec: {{ports: [{{port: 8{racer}}}]}}"));
            }
            (Self::Moves, _) => "metadata: {annotations: {vipam.io/pool: old}}".into(),
            (Self::MovesWithoutNodePorts, _) => format!("metadata: {{annotations: {{vipam.io/pool: old}}}}, {none}"),
            _ if self.update(racer).is_some() => "spec: {type: NodePort}".into(),
            (Self::OneRestored, 0) => format!(
                "metadata: {{annotations: {{kube-vip.io/loadbalancerIPs: {address}, vipam.io/assigned: {address}}}}},
                 spec: {{clusterIP: 10.96.0.99, ports: [{{port: 80, nodePort: 30000}}]}}"
            ),
            _ => String::new(),
        };
        let namespace = match (self, racer) {
            (Self::Quota, _) => "limited",
            (Self::TeamQuota, _) => ["red-a", "red-b"][racer % 2],
            (Self::TwoAddresses | Self::ExternalIps, 0) => "other",
            (Self::TurnsInTwoNamespaces | Self::Moves | Self::MovesWithoutNodePorts, 0 | 1) => "other",
            _ => "default",
        };
        load_balancer(&format!("{namespace}/{}", unnumbered(&format!("{}-{round}-{racer}", self as u8))), &patch)
    }
}

/// A name that differs as `numbers` do, and has no numbered siblings.
pub fn unnumbered(numbers: &str) -> String {
    format!("s{}x", numbers.replace('-', "x"))
}
