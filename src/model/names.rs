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
pub const DHCP_LEASE: &str = "kube-vip.io/requestedIP";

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
/// The Services whose address this one takes over, comma-separated.
pub const REPLACES: &str = "vipam.io/replaces";
/// The address to leave.
pub const REASSIGN: &str = "vipam.io/reassign";

/// The key and value of the label on every served Service.
pub const IMPLEMENTATION: (&str, &str) = ("implementation", "kube-vip");
/// The label that early kube-vip-cloud-provider releases wrote.
pub const LEGACY_LABEL: &str = "ipam-address";

/// The tenant cluster of a Service that KubeVirt's cloud provider mirrored.
pub(crate) const TENANT_CLUSTER: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const TENANT_NAMESPACE: &str = "cluster.x-k8s.io/tenant-service-namespace";
pub(crate) const TENANT_NAME: &str = "cluster.x-k8s.io/tenant-service-name";
