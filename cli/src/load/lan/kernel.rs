//! Anybody may send a datagram, and the kernel then has to find the receiver's MAC. Its table of neighbours shows who
//! replied.

use std::net::{IpAddr, UdpSocket};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use vipam::listed;

use super::link::{Heard, Link, PAUSE};

const DISCARD_PORT: u16 = 9;
/// The kernel asks three times, a second apart.
const PATIENCE: Duration = Duration::from_millis(2_500);

#[derive(Deserialize)]
struct Neighbour {
    dst: IpAddr,
    lladdr: Option<String>,
    state: Vec<String>,
}

pub fn ask(link: &Link, addresses: &[IpAddr], unseen: &mut Vec<String>) -> Result<Heard> {
    for (to, from) in addresses.iter().filter_map(|to| Some((*to, link.source_for(*to)?))) {
        // The kernel refuses a network's broadcast address, for which nobody answers either.
        UdpSocket::bind((from, 0))?.send_to(&[], (to, DISCARD_PORT)).ok();
        sleep(PAUSE);
    }
    sleep(PATIENCE);
    let table = Command::new("ip").args(["-json", "neighbour", "show", "dev", &link.interface.name]).output();
    let table: Vec<Neighbour> =
        serde_json::from_slice(&table.context("without root, it takes iproute2's `ip`")?.stdout)?;

    let mut heard: Heard = addresses.iter().map(|address| (*address, Default::default())).collect();
    let mut unconfirmed = Vec::new();
    for Neighbour { dst, lladdr, state } in table.into_iter().filter(|each| addresses.contains(&each.dst)) {
        match lladdr {
            Some(mac) if state == ["REACHABLE"] => _ = heard.entry(dst).or_default().insert(mac.parse()?),
            Some(_) => unconfirmed.extend(heard.remove_entry(&dst).map(|(address, _)| address)),
            None => {}
        }
    }
    if !unconfirmed.is_empty() {
        unseen.push(format!("{}: the kernel has only an old reply; ask again in ten seconds", listed(unconfirmed)));
    }
    Ok(heard)
}
