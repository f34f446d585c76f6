//! The annotations and labels that vipam reads and writes.

/// The addresses that kube-vip announces, comma-separated.
pub const ADDRESSES: &str = "kube-vip.io/loadbalancerIPs";
/// `"true"` keeps kube-vip, and so vipam, away from a Service.
pub const IGNORE: &str = "kube-vip.io/ignore";
/// The network interface that kube-vip announces on.
pub const INTERFACE: &str = "kube-vip.io/serviceInterface";
/// The Lease that decides which node announces a Service.
pub const LEASE: &str = "kube-vip.io/leaseName";
/// The address that kube-vip got from DHCP.
pub const DHCP_ADDRESS: &str = "kube-vip.io/requestedIP";

/// The node that kube-vip announces from.
pub const NODE: &str = "kube-vip.io/vipHost";

/// The addresses that vipam chose. Empty means that the address annotation is the user's.
pub const ASSIGNED: &str = "vipam.io/assigned";
/// Which values vipam wrote, where that cannot be inferred.
pub(crate) const WRITTEN: &str = "vipam.io/written";
/// The pool to take the address from.
pub const POOL: &str = "vipam.io/pool";
/// Services with equal keys share an address.
pub const SHARING_KEY: &str = "vipam.io/sharing-key";
/// The other namespaces that may share under this Service's key.
pub const SHARE_WITH: &str = "vipam.io/share-with";
/// The Services whose address this one takes over, comma-separated, each as `name` or `namespace/name`.
pub const REPLACES: &str = "vipam.io/replaces";
/// The address to leave.
pub const REASSIGN: &str = "vipam.io/reassign";

/// Those of the above whose change calls for a decision. `make generate` passes them on to the chart's `matchConditions`.
pub const DECISIVE: [&str; 10] =
    [ADDRESSES, IGNORE, LEASE, ASSIGNED, WRITTEN, POOL, SHARING_KEY, SHARE_WITH, REPLACES, REASSIGN];

// Other allocators' counterparts of four annotations. The first that a Service has counts, so an old spelling follows its
// present one. A new entry also needs a line in docs/annotations.md, and `make generate`.
/// Like `spec.loadBalancerIP`, for both families.
pub const PEER_ADDRESSES: &[&str] = &[
    "metallb.io/loadBalancerIPs",
    "metallb.universe.tf/loadBalancerIPs",
    "lbipam.cilium.io/ips",
    "io.cilium/lb-ipam-ips",
    "projectcalico.org/loadBalancerIPs",
    "eip.openelb.kubesphere.io/v1alpha1",
    "eip.porter.kubesphere.io/v1alpha1",
    "purelb.io/addresses",
    "loxilb.io/staticIP",
];
/// Like [`POOL`].
pub const PEER_POOL: &[&str] = &["metallb.io/address-pool", "metallb.universe.tf/address-pool"];
pub(crate) const PEER_SHARING_KEY: &[&str] = &[
    "metallb.io/allow-shared-ip",
    "metallb.universe.tf/allow-shared-ip",
    "lbipam.cilium.io/sharing-key",
    "io.cilium/lb-ipam-sharing-key",
];
/// Like [`SHARE_WITH`].
pub const PEER_SHARE_WITH: &[&str] =
    &["lbipam.cilium.io/sharing-cross-namespace", "io.cilium/lb-ipam-sharing-cross-namespace"];

/// All the annotations of other allocators that vipam honours.
pub fn peer_annotations() -> impl Iterator<Item = &'static str> {
    [PEER_ADDRESSES, PEER_POOL, PEER_SHARING_KEY, PEER_SHARE_WITH].into_iter().flatten().copied()
}

/// Whether the annotation `key` is vipam's, kube-vip's or one of those. No other has a bearing on an address.
pub fn bears_on_addresses(key: &str) -> bool {
    key.starts_with("kube-vip.io/") || key.starts_with("vipam.io/") || peer_annotations().any(|known| known == key)
}

/// The `loadBalancerClass` that kube-vip announces, unless it is told another.
pub const DEFAULT_CLASS: &str = "kube-vip.io/kube-vip-class";

/// The field manager of kube-vip-cloud-provider.
pub const PROVIDER: &str = "kube-vip-cloud-provider";

/// How messages name the field that Kubernetes has for an address.
pub(crate) const FIELD: &str = "spec.loadBalancerIP";

/// The key and value of the label on every served Service.
pub const IMPLEMENTATION: (&str, &str) = ("implementation", "kube-vip");
/// The label that early kube-vip-cloud-provider releases wrote.
pub const LEGACY_LABEL: &str = "ipam-address";

/// The tenant cluster of a Service that KubeVirt's cloud provider mirrored.
pub(crate) const TENANT_CLUSTER: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const TENANT_NAMESPACE: &str = "cluster.x-k8s.io/tenant-service-namespace";
pub(crate) const TENANT_NAME: &str = "cluster.x-k8s.io/tenant-service-name";
