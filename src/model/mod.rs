//! The things that vipam reasons about, and the rules between them. This layer imports nothing else of ours.

pub(crate) mod address;
pub(crate) mod cluster_ip;
pub(crate) mod memory;
pub(crate) mod ownership;
pub(crate) mod reply;
pub(crate) mod service;
pub(crate) mod settings;
pub(crate) mod sharing;
pub(crate) mod text;

pub(crate) use self::address::{AddressList, AddressSet, Assignable, Family, Item, Span};
pub(crate) use self::cluster_ip::{Band, ServiceCidr, Ticket};
pub(crate) use self::memory::{Memory, Remembered};
pub(crate) use self::ownership::{Applied, Author, Conventions, Notes, Traces, Written};
pub(crate) use self::reply::{
    Admission, Denial, Grant, Lookup, NoClusterIp, PassedOver, Reason, Refusal, Risk, Unavailable, Warning,
};
pub(crate) use self::service::{
    Consent, Coverage, FamilyPolicy, Labels, NameSet, Operator, PeerAnnotations, PeerValue, Peers, Port, PortRange,
    Protocol, Requirement, Selector, Service, ServiceKey, ServicePort, ServiceType, UnreadableValue, names,
};
pub(crate) use self::settings::{
    AddressesByOwner, Mistakes, Order, Pool, Pools, Quota, Reservation, Reservations, Scope, Sharing, TopLevel,
};
pub(crate) use self::sharing::{Obstacle, Terms};
