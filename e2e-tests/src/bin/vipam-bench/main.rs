//! Measures vipam beside its yardsticks in one run, and prints ratios as Markdown. `make bench` calls it.

mod burst;
mod chart;
mod footprint;
mod latency;
mod metallb;
mod rig;
mod workload;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use vipam_e2e::HostKind;

use crate::rig::Rig;

#[derive(Parser)]
struct Args {
    /// The folder with accept.wasm, floor.wasm and first_free.wasm
    #[arg(long)]
    yardsticks: PathBuf,

    /// Another build of policy.wasm, whose allocations are measured beside this one's
    #[arg(long)]
    candidate: Option<PathBuf>,

    /// Where to draw the allocation times
    #[arg(long)]
    chart: Option<PathBuf>,

    /// The cluster sizes, ascending
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    sizes: Vec<usize>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let yardsticks = args.yardsticks.canonicalize()?;
    let hosts: Vec<_> = [HostKind::webhook("")].into_iter().chain(HostKind::policy_server()).collect();
    if hosts.len() == 1 {
        println!("NOT MEASURED: Kubewarden. Set POLICY_SERVER to its policy-server binary.");
    }

    let rig = Rig::start(&yardsticks, args.candidate.map(std::fs::canonicalize).transpose()?);
    burst::measure(&rig, &hosts);
    let mut series = Vec::new();
    for &size in &args.sizes {
        rig.grow_to(size);
        println!("\n## {size} Services");
        for host in &hosts {
            series.extend(latency::allocation(&rig, host, size));
        }
        latency::creates(&rig, &hosts);
    }
    hosts.iter().for_each(|host| latency::without_lookup(&rig, host));
    footprint::measure(&rig);
    args.chart.map_or(Ok(()), |path| std::fs::write(path, chart::svg(&args.sizes, &series)))?;
    Ok(())
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// The median milliseconds of each case. The cases take turns, so that noise and drift hit them alike.
fn medians(cases: usize, rounds: usize, mut sample: impl FnMut(usize) -> Duration) -> Vec<f64> {
    const WARM_UP: usize = 3;
    let mut samples = vec![Vec::new(); cases];
    let (mut order, mut random): (Vec<_>, _) = ((0..cases).collect(), fastrand::Rng::with_seed(1));
    for _ in 0..WARM_UP + rounds {
        random.shuffle(&mut order);
        order.iter().for_each(|case| samples[*case].push(sample(*case)));
    }
    let median = |mut samples: Vec<Duration>| {
        samples[WARM_UP..].sort();
        samples[WARM_UP + rounds / 2].as_secs_f64() * 1e3
    };
    samples.into_iter().map(median).collect()
}

fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!("\n| {} |\n|{}", header.join(" | "), "---|".repeat(header.len()));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
}
