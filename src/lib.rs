//! The vipam engine: settings, a request and a view of the cluster in, a verdict out.
//!
//! It has no I/O, clock or randomness of its own. The caller brings the world, and the time, through [`Cluster`].
//!
//! ```
//! use vipam::{Request, Settings, Snapshot};
//!
//! let settings = Settings::parse(r#"{"pools": [{"name": "lan", "addresses": ["192.0.2.10"]}]}"#)?;
//! let request = Request::parse(
//!     r#"{"operation": "CREATE", "namespace": "shop",
//!         "object": {"metadata": {"name": "web"}, "spec": {"type": "LoadBalancer"}}}"#,
//! );
//! let admission = vipam::admit(&request, &settings, &Snapshot::default()).unwrap();
//! assert_eq!(admission.grants[0].address.to_string(), "192.0.2.10");
//! # Ok::<(), vipam::Mistakes>(())
//! ```

mod admit;
mod cluster;
mod input;
mod model;
mod simulator;

pub use crate::admit::admit;
pub use crate::cluster::{Cluster, LiveCluster, ServiceLists, ServiceQuery, Snapshot, unreadable};
pub use crate::input::inventory::Inventory;
pub use crate::input::ip_address::{IpAddress, IpAddresses};
pub use crate::input::request::Request;
pub use crate::input::settings::Settings;
pub use crate::model::address::Family;
pub use crate::model::cluster_ip::ServiceCidr;
pub use crate::model::memory::{Memory, MemoryEntry};
pub use crate::model::reply::{Admission, Grant, Reason, Refusal};
pub use crate::model::service::{Labels, Port, Service, ServiceKey, names};
pub use crate::model::settings::{Mistakes, kube_vip};
pub use crate::model::text::{joined, listed, nearest};
pub use crate::simulator::{Availability, Gap, Pair, QuotaUsage, Simulator, Usage};
