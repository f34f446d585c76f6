//! What a guard stands for, and the numbers that follow from it.

use std::net::IpAddr;

use super::hash;
use crate::model::address::number;
use crate::model::port::Port;
use crate::model::service_cidr::Band;

/// How many ClusterIPs are tried for one token. Each costs up to two reads from the API server.
pub(crate) const CANDIDATES: usize = 8;

/// Something that must not be given out twice: an address, or for a Service that may share it, one port on it.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub address: IpAddr,
    pub port: Option<Port>,
}

impl Token {
    /// Its ClusterIPs in `band`, in the order in which they are tried.
    pub fn cluster_ips(self, band: Band) -> impl Iterator<Item = IpAddr> {
        self.sequence(band.size).take(CANDIDATES).map(move |index| band.nth(index))
    }

    /// Every index below `size` once, in an order that depends on the token alone.
    ///
    /// Neighbouring addresses start at neighbouring indexes, so racers for different addresses of a pool do not meet.
    pub fn sequence(self, size: u32) -> impl Iterator<Item = u32> {
        let size = u64::from(size);
        let (protocol, port) = self.port.map_or(("", 0), |port| (port.protocol.name(), port.number));
        let offset =
            hash::stable(&[b"guard", &[self.address.is_ipv6().into()], protocol.as_bytes(), &port.to_le_bytes()]);
        let remainder = |value: u128| value.checked_rem(size.into()).unwrap_or(0) as u64;
        let start = remainder(offset) + remainder(number(self.address));
        let wanted_stride = remainder(hash::derive(offset, number(self.address)));
        let stride = (wanted_stride..).find(|stride| gcd(*stride, size) == 1).unwrap_or(1);
        (0..size).map(move |step| ((start + step * stride) % size) as u32)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
