//! The vipam engine: settings, a request and a view of the cluster in, a verdict out.
//!
//! It has no I/O, clock or randomness of its own. The caller brings the world, and the time, through [`Cluster`].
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

mod admit;
mod cluster;
mod input;
mod model;
pub mod simulator;

pub use admit::{admit, try_admit};
pub use cluster::{Cluster, ServiceQuery, Snapshot};
pub use input::inventory::Inventory;
pub use input::ip_address::{IpAddress, IpAddresses};
pub use input::request::Request;
pub use input::settings::Settings;
pub use model::address::Family;
pub use model::labels::Labels;
pub use model::memory::{Memory, Tenure};
pub use model::mistakes::Mistakes;
pub use model::names;
pub use model::port::Port;
pub use model::service::{Service, ServiceKey};
pub use model::service_cidr::ServiceCidr;
pub use model::verdict::{Admission, Grant, Reason, Refusal, Verdict};
