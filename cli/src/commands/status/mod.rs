//! `vipam status`. No object lists the addresses that are in use, so this gathers them from the Services.

mod address;
mod history;
mod map;
mod netbox;
mod pools;
mod service;

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use vipam::{Simulator, joined};

pub use self::address::describe_address;
use self::address::{AddressRow, address_rows, addresses_table};
use self::map::map;
use self::pools::{PoolRow, QuotaRow, pool_row, pools_table, quota_row, quotas_table};
use crate::common::{Common, Outcome};
use crate::load;
use crate::load::cluster::Cluster;
use crate::print::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Say who holds and held this address or why it cannot be had, or which addresses this Service has
    #[arg(value_name = "ADDRESS|[NAMESPACE/]SERVICE")]
    subject: Option<String>,

    /// Draw each pool of up to 1,024 addresses as a grid
    #[arg(long, conflicts_with = "subject")]
    map: bool,

    /// Read the Services from files in place of a cluster
    #[arg(long, value_name = "FILE")]
    services: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report<'a> {
    pools: Vec<PoolRow>,
    quotas: Vec<QuotaRow>,
    addresses: Vec<AddressRow<'a>>,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let cluster = if args.services.is_empty() { Some(Cluster::connect(common).await?) } else { None };
    let mut simulator = load::simulator(cluster.as_ref(), &args.services, common).await?;
    if let Some(cluster) = cluster.filter(|_| simulator.settings().has_teams()) {
        load::namespaces(&mut simulator, &cluster).await?;
    }
    load::require_pools(&simulator)?;
    match args.subject.as_deref().map(|subject| (subject, subject.parse::<IpAddr>())) {
        Some((_, Ok(address))) => history::show(address.to_canonical(), &simulator, common)?,
        Some((name, Err(_))) => service::show(name, &simulator, common)?,
        None if common.output == Format::Csv => common.console.print(&netbox::csv(&simulator, common)?)?,
        None => overview(args, &simulator, common)?,
    }
    Ok(Outcome::Fine)
}

fn overview(args: &Args, simulator: &Simulator, common: &Common) -> Result<()> {
    let usage = simulator.usage();
    let mut quotas = simulator.quotas();
    quotas.retain(|quota| common.namespace.as_ref().is_none_or(|namespace| quota.namespaces.contains(&**namespace)));
    let selected = |address: &IpAddr| simulator.holders(*address).iter().any(|holder| common.selects(holder.key()));
    let report = Report {
        pools: usage.iter().map(pool_row).collect(),
        quotas: quotas.iter().map(quota_row).collect(),
        addresses: address_rows(simulator, &usage, simulator.held().into_iter().filter(selected)),
    };
    common.print(&report, |report| {
        let maps = usage.iter().filter(|usage| args.map && usage.size > 0).map(|usage| map(simulator, usage));
        let sections = [pools_table(&report.pools)].into_iter().chain(maps);
        joined(sections.chain(quotas_table(&report.quotas)).chain(addresses_table(&report.addresses)), "\n")
    })
}
