//! A Service has many fields, and few of them bear on its address. These types hold those few, already parsed.

mod labels;
mod lease;
mod name_list;
pub mod names;
mod object;
mod peer;
mod port;
pub(crate) mod spelling;

pub use self::labels::Labels;
pub(crate) use self::labels::{Operator, Requirement, Selector};
pub(crate) use self::lease::{default_lease, elect_apart, has_generated_form, lease_of_address, qualified_lease};
pub(crate) use self::name_list::NameSet;
pub(crate) use self::object::{Consent, Coverage, FamilyPolicy, ServiceType, UnreadableValue};
pub use self::object::{Service, ServiceKey};
pub(crate) use self::peer::{PeerAnnotations, PeerValue, Peers};
pub use self::port::Port;
pub(crate) use self::port::{PortRange, Protocol, ServicePort};
