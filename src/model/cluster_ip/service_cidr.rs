//! The ranges that the API server takes ClusterIPs from.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::model::address::{Family, Span};

/// A `networking.k8s.io/v1` ServiceCIDR.
#[derive(Clone, Debug)]
pub struct ServiceCidr {
    /// The cluster's primary family first.
    pub(crate) bands: Vec<Band>,
}

impl ServiceCidr {
    /// The name of the one that the API server makes from its own flags.
    pub const DEFAULT: &'static str = "kubernetes";

    /// The band of the cluster's primary family.
    pub(crate) fn primary(&self) -> Option<Band> {
        self.bands.first().copied()
    }

    pub(crate) fn band(&self, family: Family) -> Option<Band> {
        self.bands.iter().copied().find(|band| band.family == family)
    }
}

/// The part of a range that the API server picks from at random. It keeps the low end for hand-picked ClusterIPs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub family: Family,
    first: u128,
    pub size: u32,
}

impl Band {
    pub fn of(range: IpNet) -> Self {
        let Span { family, first: network, last: broadcast } = range.into();
        let addresses = (broadcast - network).saturating_add(1);
        let hand_picked = if addresses <= 16 { 0 } else { (addresses / 16).clamp(16, 256) };
        // The first and the last address of a range are never given.
        let size = addresses.saturating_sub(hand_picked + 2).try_into().unwrap_or(u32::MAX);
        Self { family, first: network.saturating_add(hand_picked + 1), size }
    }

    /// `index` is below `size`.
    pub fn nth(self, index: u32) -> IpAddr {
        self.family.address(self.first + u128::from(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(range: &str) -> String {
        let band = Band::of(range.parse().unwrap());
        format!("{}-{}", band.nth(0), band.nth(band.size - 1))
    }

    #[test]
    fn the_band_lies_above_the_hand_picked_addresses() {
        assert_eq!(ends("198.18.0.0/16"), "198.18.1.1-198.18.255.254");
        assert_eq!(ends("198.18.0.0/24"), "198.18.0.17-198.18.0.254");
        assert_eq!(ends("198.18.0.0/28"), "198.18.0.1-198.18.0.14");
        assert_eq!(ends("2001:db8::/108"), "2001:db8::101-2001:db8::f:fffe");
        assert_eq!(ends("::/0"), "::101-::1:0:ff");
        assert_eq!(Band::of("255.255.255.255/32".parse().unwrap()).size, 0);
    }
}
