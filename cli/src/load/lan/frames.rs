//! Two devices on one address both reply, and only a raw socket hears both.

use std::io::{Error, ErrorKind, Result};
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use etherparse::icmpv6::{TYPE_NEIGHBOR_ADVERTISEMENT, TYPE_NEIGHBOR_SOLICITATION};
use etherparse::{
    ArpHardwareId, ArpOperation, ArpPacket, EtherType, LinkSlice, NetSlice, PacketBuilder, SlicedPacket, TransportSlice,
};
use pnet_datalink::{Channel, Config, MacAddr};

use super::link::{Heard, Link, PAUSE};

/// A broadcast can be lost, above all on Wi-Fi, so each address is asked about twice.
const ROUNDS: usize = 2;
/// How long a device has to reply after each round.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn ask(link: &Link, addresses: &[IpAddr]) -> Result<Heard> {
    let config = Config { read_timeout: Some(PAUSE), promiscuous: false, ..Config::default() };
    let Channel::Ethernet(mut sender, mut receiver) = pnet_datalink::channel(&link.interface, config)? else {
        return Err(Error::other("it is no Ethernet"));
    };
    let mut heard: Heard = addresses.iter().map(|address| (*address, Default::default())).collect();
    let mut listen = |time: Duration| {
        let start = Instant::now();
        while start.elapsed() < time {
            match receiver.next().map(reply) {
                Ok(Some((address, mac))) => _ = heard.get_mut(&address).map(|devices| devices.insert(mac)),
                Err(error) if error.kind() != ErrorKind::TimedOut => return Err(error),
                _ => {}
            }
        }
        Ok(())
    };
    for _ in 0..ROUNDS {
        for frame in addresses.iter().filter_map(|to| request(link.mac, link.source_for(*to)?, *to)) {
            sender.send_to(&frame, None).transpose()?;
            listen(PAUSE)?;
        }
        listen(PATIENCE)?;
    }
    Ok(heard)
}

fn request(mac: MacAddr, from: IpAddr, about: IpAddr) -> Option<Vec<u8>> {
    let (mac, mut frame) = (mac.octets(), Vec::new());
    match (from, about) {
        (IpAddr::V4(from), IpAddr::V4(about)) => {
            let (hardware, operation) = (ArpHardwareId::ETHERNET, ArpOperation::REQUEST);
            let arp =
                ArpPacket::new(hardware, EtherType::IPV4, operation, &mac, &from.octets(), &[0; 6], &about.octets());
            PacketBuilder::ethernet2(mac, MacAddr::broadcast().octets()).arp(arp.ok()?).write(&mut frame).ok()?;
        }
        // RFC 4861: to the address's solicited-node group, with a hop limit of 255 and our own MAC as an option.
        (IpAddr::V6(from), IpAddr::V6(about)) => {
            let [.., a, b, c] = about.octets();
            let group = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, u16::from_be_bytes([0xff, a]), u16::from_be_bytes([b, c]));
            PacketBuilder::ethernet2(mac, [0x33, 0x33, 0xff, a, b, c])
                .ipv6(from.octets(), group.octets(), 255)
                .icmpv6_raw(TYPE_NEIGHBOR_SOLICITATION, 0, [0; 4])
                .write(&mut frame, &[&about.octets()[..], &[1, 1], &mac].concat())
                .ok()?;
        }
        _ => return None,
    }
    Some(frame)
}

/// The address that `frame` answers for, and who sent it.
fn reply(frame: &[u8]) -> Option<(IpAddr, MacAddr)> {
    let packet = SlicedPacket::from_ethernet(frame).ok()?;
    match (packet.link?, packet.net?, packet.transport) {
        (_, NetSlice::Arp(arp), _) if arp.operation() == ArpOperation::REPLY => {
            let address: [u8; 4] = arp.sender_protocol_addr().try_into().ok()?;
            Some((address.into(), <[u8; 6]>::try_from(arp.sender_hw_addr()).ok()?.into()))
        }
        (LinkSlice::Ethernet2(ethernet), _, Some(TransportSlice::Icmpv6(icmp)))
            if icmp.type_u8() == TYPE_NEIGHBOR_ADVERTISEMENT =>
        {
            Some(((*icmp.payload().first_chunk::<16>()?).into(), ethernet.source().into()))
        }
        _ => None,
    }
}
