//! `vipam status`

use std::net::IpAddr;
use std::path::PathBuf;

use anstyle::AnsiColor;
use anyhow::Result;
use ipnet::{IpAddrRange, Ipv4AddrRange, Ipv6AddrRange};
use serde::{Serialize, Serializer};
use vipam::survey::{Standing, Survey, Usage};
use vipam::{Family, Service};

use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::output::{joined, paint, safe, table};
use crate::world::World;

const BAR: u128 = 20;
const MAP_COLUMNS: usize = 32;
const MAP_CELLS: u128 = 1_024;

#[derive(clap::Args)]
pub struct Args {
    /// Say who holds this address, or why it cannot be had
    address: Option<IpAddr>,

    /// Draw each pool of up to 1,024 addresses as a grid
    #[arg(long, conflicts_with = "address")]
    map: bool,

    /// Read the Services from files in place of a cluster
    #[arg(long, value_name = "FILE")]
    services: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    pools: Vec<PoolRow>,
    addresses: Vec<AddressRow>,
}

#[derive(Serialize)]
struct PoolRow {
    name: String,
    family: Family,
    #[serde(serialize_with = "exactly")]
    size: u128,
    #[serde(serialize_with = "exactly")]
    used: u128,
    #[serde(serialize_with = "exactly")]
    free: u128,
    dhcp: bool,
    draining: bool,
}

/// As a string, because most JSON readers would round the size of an IPv6 pool.
fn exactly<S: Serializer>(count: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(count)
}

#[derive(Serialize)]
struct AddressRow {
    address: IpAddr,
    state: &'static str,
    reason: String,
    pools: Vec<String>,
    holders: Vec<Holder>,
    /// Whether two of them hold it against the sharing rules.
    duplicate: bool,
}

#[derive(Serialize)]
struct Holder {
    service: String,
    ports: Vec<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = if args.services.is_empty() { Some(Cluster::connect(common).await?) } else { None };
    let world = World::load(cluster.as_ref(), &args.services, common).await?;
    let survey = world.survey()?;

    if let Some(address) = args.address {
        common.print(&address_row(&survey, address.to_canonical()), |row| {
            let pools =
                if row.pools.is_empty() { String::new() } else { format!(" (pool {})", joined(&row.pools, ", ")) };
            safe(&format!("{}{pools} {}", row.address, row.reason)) + "\n"
        })?;
        return Ok(Outcome::Fine);
    }
    let usage = survey.usage();
    let selected = |address: &IpAddr| survey.holders(*address).iter().any(|holder| common.selects(holder.key()));
    let report = Report {
        pools: usage.iter().map(pool_row).collect(),
        addresses: survey.held().into_iter().filter(selected).map(|address| address_row(&survey, address)).collect(),
    };
    common.print(&report, |report| {
        let maps = usage.iter().filter(|usage| args.map && usage.size > 0).map(|usage| map(&survey, usage));
        let sections = [pools_table(&report.pools)].into_iter().chain(maps).chain(addresses_table(&report.addresses));
        joined(sections, "\n")
    })?;
    Ok(Outcome::Fine)
}

fn pool_row(usage: &Usage) -> PoolRow {
    let &Usage { family, size, used, free, dhcp, draining, .. } = usage;
    PoolRow { name: usage.pool.to_owned(), family, size, used, free, dhcp, draining }
}

fn address_row(survey: &Survey, address: IpAddr) -> AddressRow {
    let holder = |service: &Service| Holder {
        service: service.key().to_string(),
        ports: service.ports().iter().map(ToString::to_string).collect(),
    };
    let holders: Vec<_> = survey.holders(address).into_iter().map(holder).collect();
    let (state, reason) = match survey.standing(address) {
        Standing::Held => {
            let holders = holders.iter().map(|holder| format!("{} on {}", holder.service, joined(&holder.ports, ",")));
            ("held", format!("is held by {}", joined(holders, " and ")))
        }
        Standing::IpAddressObject => ("held", "is held by an IPAddress object".into()),
        Standing::Excluded => ("excluded", "is excluded".into()),
        Standing::Reserved(owners) => ("reserved", format!("is reserved for {}", joined(owners, " and "))),
        Standing::Draining => ("draining", "is not given out, because its pool is draining".into()),
        Standing::OnRequest => {
            ("onRequest", "is free, but given on request only: it ends in .0 or .255, or is a skipped end".into())
        }
        Standing::Free => ("free", "is free".into()),
        Standing::Outside => ("outside", "is in no pool".into()),
    };
    let duplicate =
        holders.len() > 1 && survey.holders(address).iter().any(|holder| survey.rival(holder, &[address]).is_some());
    AddressRow {
        address,
        duplicate,
        state,
        reason,
        pools: survey.pools_overlapping(address..=address).into_iter().map(str::to_owned).collect(),
        holders,
    }
}

fn pools_table(pools: &[PoolRow]) -> String {
    let cells = |pool: &PoolRow| {
        let usage = match pool.used + pool.free {
            _ if pool.draining => "draining".into(),
            _ if pool.dhcp => "DHCP".into(),
            0 => "nothing to assign".into(),
            capacity => {
                // Any use shows, and only a full pool fills the bar.
                let filled = (pool.used * BAR / capacity).max(pool.used.min(1)) as usize;
                format!("{}{} {}%", "█".repeat(filled), "░".repeat(BAR as usize - filled), pool.used * 100 / capacity)
            }
        };
        [
            pool.name.clone(),
            pool.family.to_string(),
            pool.size.to_string(),
            pool.used.to_string(),
            pool.free.to_string(),
            usage,
        ]
    };
    table(["POOL", "FAMILY", "SIZE", "USED", "FREE", "USAGE"], pools.iter().map(cells))
}

fn addresses_table(addresses: &[AddressRow]) -> Option<String> {
    let rows = addresses.iter().flat_map(|row| {
        row.holders.iter().map(|holder| {
            [
                format!("{}{}", row.address, if row.duplicate { " (duplicate)" } else { "" }),
                joined(&row.pools, ","),
                holder.service.clone(),
                joined(&holder.ports, ","),
            ]
        })
    });
    (!addresses.is_empty()).then(|| table(["ADDRESS", "POOL", "SERVICE", "PORTS"], rows))
}

fn map(survey: &Survey, usage: &Usage) -> String {
    let title = format!("{} {}", safe(usage.pool), usage.family);
    if usage.size > MAP_CELLS {
        return format!("{title} is too large to draw\n");
    }
    let cell = |address: &IpAddr| match survey.standing(*address) {
        Standing::Held | Standing::IpAddressObject => paint(AnsiColor::Cyan, '#'),
        Standing::Reserved(_) => paint(AnsiColor::Yellow, 'r'),
        Standing::Free => ".".into(),
        _ => paint(AnsiColor::BrightBlack, 'x'),
    };
    let mut lines = Vec::new();
    for range in survey.ranges(usage.pool).into_iter().filter(|range| Family::of(*range.start()) == usage.family) {
        let addresses: IpAddrRange = match range.into_inner() {
            (IpAddr::V4(first), IpAddr::V4(last)) => Ipv4AddrRange::new(first, last).into(),
            (IpAddr::V6(first), IpAddr::V6(last)) => Ipv6AddrRange::new(first, last).into(),
            _ => continue,
        };
        lines.extend(
            addresses
                .collect::<Vec<_>>()
                .chunks(MAP_COLUMNS)
                .map(|row| (row[0].to_string(), joined(row.iter().map(cell), " "))),
        );
    }
    let width = lines.iter().map(|(first, _)| first.len()).max().unwrap_or(0);
    let grid: String = lines.iter().map(|(first, cells)| format!("{first:<width$}  {cells}\n")).collect();
    format!("{title}   # held   . free   r reserved   x not assigned\n{grid}")
}
