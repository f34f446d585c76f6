//! Kubernetes cannot see a printer or a second cluster that uses an address of a pool. A machine on that network can ask.
//!
//! With the right to open a raw socket, `frames` sends the requests itself and hears every device that replies. Without
//! it, `kernel` has the kernel ask, which keeps only one reply for each address.

mod frames;
mod kernel;
mod link;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use pnet_datalink::MacAddr;
use vipam::listed;

use self::link::Link;

/// The most addresses that one run asks about.
pub const MAX_ADDRESSES: usize = 1_024;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Answers {
    /// The devices that answer, for each address that could be asked about.
    pub devices: BTreeMap<IpAddr, BTreeSet<MacAddr>>,
    /// What could not be seen, and why.
    pub unseen: Vec<String>,
}

/// Those of `addresses` that lie on a network to which this machine is connected directly.
pub fn nearby(addresses: impl IntoIterator<Item = IpAddr>) -> Vec<IpAddr> {
    let links = Link::all();
    addresses.into_iter().filter(|address| links.iter().any(|link| link.source_for(*address).is_some())).collect()
}

/// Sends nothing for an address that is not [`nearby`], or beyond the first [`MAX_ADDRESSES`] that are.
pub fn ask(addresses: &[IpAddr]) -> Answers {
    let (mut answers, mut left, mut room) = (Answers::default(), addresses.to_vec(), MAX_ADDRESSES);
    for link in Link::all() {
        let mut here: Vec<_> = left.extract_if(.., |address| link.source_for(*address).is_some()).collect();
        if here.len() > room {
            answers
                .unseen
                .push(format!("{}: at most {MAX_ADDRESSES} addresses are asked about", listed(here.drain(room..))));
        }
        room -= here.len();
        if here.is_empty() {
            continue;
        }
        let heard = match frames::ask(&link, &here) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                answers.unseen.push("a second device on one address: that takes root or CAP_NET_RAW".into());
                kernel::ask(&link, &here, &mut answers.unseen)
            }
            heard => heard.map_err(anyhow::Error::from),
        };
        match heard {
            Ok(heard) => answers.devices.extend(heard),
            Err(error) => answers.unseen.push(format!("the network on {}: {error:#}", link.interface.name)),
        }
        // A machine does not reply to its own requests.
        for address in here.into_iter().filter(|address| link.has(*address)) {
            answers.devices.entry(address).or_default().insert(link.mac);
        }
    }
    if !left.is_empty() {
        answers.unseen.push(format!("{}: this machine is not on that network", listed(left)));
    }
    answers
}

pub fn connect(address: IpAddr, port: u16) -> std::io::Result<()> {
    TcpStream::connect_timeout(&(address, port).into(), CONNECT_TIMEOUT).map(drop)
}
