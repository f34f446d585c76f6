//! The vipam engine: settings, a request and a view of the cluster in, a verdict out.
//!
//! It has no I/O, clock or randomness. The caller brings the world through [`Cluster`].
//!
//! ```
//! use vipam::{Request, Settings, Snapshot, Verdict};
//!
//! let settings = Settings::parse(r#"{"pools": [{"name": "lan", "addresses": ["192.0.2.10"]}]}"#)?;
//! let request = Request::parse(
//!     r#"{"operation": "CREATE", "namespace": "shop",
//!         "object": {"metadata": {"name": "web"}, "spec": {"type": "LoadBalancer"}}}"#,
//! );
//! let Verdict::Admit(admission) = vipam::admit(&request, &settings, &Snapshot::default()) else { panic!() };
//! assert_eq!(admission.grants[0].address.to_string(), "192.0.2.10");
//! # Ok::<(), vipam::Mistakes>(())
//! ```

mod address;
mod admit;
mod cluster;
mod denial;
mod inventory;
pub mod names;
mod pools;
mod request;
mod service;
mod service_cidr;
mod settings;
mod sharing;
mod snapshot;
pub mod survey;
mod text;
mod verdict;
mod view;
mod warning;

pub use address::Family;
pub use admit::admit;
pub use cluster::{Cluster, Labels, ServiceQuery};
pub use inventory::{Inventory, IpAddress, IpAddresses};
pub use request::Request;
pub use service::{Port, Service, ServiceKey};
pub use service_cidr::ServiceCidr;
pub use settings::{Mistakes, Settings};
pub use snapshot::Snapshot;
pub use verdict::{Admission, Grant, Reason, Verdict};
