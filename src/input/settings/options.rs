//! The top-level keys, but for those that define pools.

use super::read::{Reader, Setting, section};
use super::values::{Name, choice};
use crate::model::{Family, Order, PortRange};

choice! {
    impl Order {
        Spread = "spread",
        Random = "random",
        Ascending = "ascending",
        Descending = "descending",
    }
}

choice! {
    enum OutsidePools {
        Allow = "allow",
        Warn = "warn",
        Reject = "reject",
    }
}

choice! {
    enum OnConflict {
        Reject = "reject",
        Reassign = "reassign",
    }
}

choice! {
    enum WhenFull {
        Reject = "reject",
        Pending = "pending",
    }
}

choice! {
    enum RaceGuard {
        Auto = "auto",
        Always = "always",
        /// YAML 1.1 reads a bare `off` as false.
        Off = "off" | "false",
    }
}

choice! {
    enum Scan {
        Auto = "auto",
        All = "all",
        Exposed = "exposed",
    }
}

section! {
    #[derive(Default)]
    struct ObjectName {
        /// The object's namespace.
        "namespace" => namespace: Name,
        /// The object's name.
        "name" => name: Name,
    }
}

section! {
    struct Recheck {
        /// The ServiceAccount of the policy-server, whose right to list IPAddresses is checked first.
        "serviceAccount" => service_account: ObjectName,
    }
}

section! {
    /// Every top-level key but those that define pools.
    struct Options {
        /// Which free address a Service gets. Default: spread.
        "order" => order: Option<Order> = None,
        /// The loadBalancerClass values served. Default: kube-vip.io/kube-vip-class.
        "classes" => classes: Vec<Name> = vec![Name(crate::model::service::names::DEFAULT_CLASS.into())],
        /// Serve Services that have no class. Default: true.
        "classless" => classless: bool = true,
        /// Honour other allocators' annotations for addresses, pools and sharing. Default: true.
        "peerAnnotations" => peer_annotations: bool = true,
        /// The cluster's IP families, primary first. Default: inferred.
        "clusterIPFamilies" => cluster_families: Vec<Family> = Vec::new(),
        /// What happens to a requested address that is in no pool. Default: warn.
        "outsidePools" => outside_pools: OutsidePools = OutsidePools::Warn,
        /// What happens to a requested address that is taken, not permitted or malformed. Default: reject.
        "onConflict" => on_conflict: OnConflict = OnConflict::Reject,
        /// What happens when no address is free. Default: reject.
        "whenFull" => when_full: WhenFull = WhenFull::Reject,
        /// Also write the first assigned address to spec.loadBalancerIP. Default: true.
        "writeLoadBalancerIP" => write_load_balancer_ip: bool = true,
        /// Also keep the addresses in spec.externalIPs. Default: false.
        "writeExternalIPs" => write_external_ips: bool = false,
        /// When to set the nodePort that keeps simultaneous requests apart. Default: auto.
        "raceGuard" => race_guard: RaceGuard = RaceGuard::Auto,
        /// Derive a new Service's ClusterIP from its address, to the same end. Default: true, unless raceGuard is off.
        "clusterIPGuard" => cluster_ip_guard: Option<bool> = None,
        /// The API server's nodePort range. Default: 30000-32767.
        "nodePortRange" => node_port_range: PortRange = PortRange { first: 30_000, last: 32_767 },
        /// Whether ClusterIP Services are listed in full: where one matters, always or never. Default: auto.
        "scan" => scan: Scan = Scan::Auto,
        /// Count an address that has an IPAddress object as taken. Default: false.
        "checkIPAddresses" => check_ip_addresses: bool = false,
        /// Read kube-vip's keys from this ConfigMap at request time, in place of pools.
        "configMap" => config_map: Option<ObjectName> = None,
        /// Read who held which address from this ConfigMap, which the reconciler keeps.
        "memory" => memory: Option<ObjectName> = None,
        /// Makes this the second, validating policy, which gives no address and refuses the later of two racing creates.
        "recheck" => recheck: Option<Recheck> = None,
    }
}
