//! The two IP families.

use std::fmt::{self, Display, Formatter};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// An IP family, named as Kubernetes names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
pub enum Family {
    /// Internet Protocol version 4.
    IPv4,
    /// Internet Protocol version 6.
    IPv6,
}

impl Family {
    /// IPv4 first.
    pub const BOTH: [Self; 2] = [Self::IPv4, Self::IPv6];

    /// The family of `address`.
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::IPv4 } else { Self::IPv6 }
    }

    pub(crate) fn other(self) -> Self {
        if self == Self::IPv4 { Self::IPv6 } else { Self::IPv4 }
    }

    /// The placeholder that makes kube-vip ask a DHCP server.
    pub(crate) fn dhcp(self) -> IpAddr {
        self.address(0)
    }

    /// The inverse of [`number`].
    pub(crate) fn address(self, number: u128) -> IpAddr {
        match self {
            Self::IPv4 => Ipv4Addr::from_bits(number as u32).into(),
            Self::IPv6 => Ipv6Addr::from_bits(number).into(),
        }
    }
}

impl Display for Family {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::IPv4 { "IPv4" } else { "IPv6" })
    }
}

/// An address as a number within its family.
pub(crate) fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
