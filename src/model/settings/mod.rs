//! What the administrator decides: which addresses there are, who may have them, and how many.

pub mod kube_vip;
mod mistakes;
mod order;
mod pools;
mod quota;
mod reservations;

pub(crate) use self::kube_vip::{
    ALLOW_SHARE_PREFIX, CIDR_PREFIX, INTERFACE_PREFIX, KubeVip, RANGE_PREFIX, SEARCH_ORDER, SKIP_ENDS, scoped,
};
pub use self::mistakes::Mistakes;
pub(crate) use self::mistakes::{Mistake, SHOWN_MISTAKES};
pub(crate) use self::order::Order;
pub(crate) use self::pools::{Pool, Pools, Scope, Sharing};
pub(crate) use self::quota::{Quota, Tenant, charged};
pub(crate) use self::reservations::{AddressesByOwner, Reservation, Reservations, TopLevel};
