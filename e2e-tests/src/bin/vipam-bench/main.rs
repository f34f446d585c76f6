//! Measures vipam beside its yardsticks in one run, and prints ratios as Markdown. `make bench` calls it.

mod burst;
mod chart;
mod crowds;
mod footprint;
mod growth;
mod latency;
mod rig;
mod workload;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use vipam_e2e::{HostKind, MetalLb};

use crate::rig::Rig;

#[derive(Parser)]
struct Args {
    /// The folder with the modules of policy/examples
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

    /// Measure only these
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Growth,
    Crowds,
    Burst,
    Allocation,
    Creates,
    NoLookup,
    Footprint,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let wants = |part| args.only.is_empty() || args.only.contains(&part);
    if wants(Part::Growth) {
        growth::measure();
    }
    if wants(Part::Crowds) {
        crowds::measure(tempfile::tempdir()?.path());
    }
    if !args.only.is_empty() && args.only.iter().all(|part| matches!(part, Part::Growth | Part::Crowds)) {
        return Ok(());
    }
    let hosts: Vec<_> = [HostKind::webhook("")].into_iter().chain(HostKind::policy_server()).collect();
    if hosts.len() == 1 {
        println!("NOT MEASURED: Kubewarden. Set POLICY_SERVER to its policy-server binary.");
    }
    let rig =
        Rig::start(&args.yardsticks.canonicalize()?, args.candidate.as_ref().map(std::fs::canonicalize).transpose()?);
    let metallb = MetalLb::prepare(&rig.plane, workload::METALLB_POOL);
    if metallb.is_none() {
        println!("NOT MEASURED: MetalLB. Set METALLB_CONTROLLER to its controller binary.");
    }
    if wants(Part::Burst) {
        burst::measure(&rig, &hosts, metallb.as_ref());
    }
    let mut series = Vec::new();
    for &size in &args.sizes {
        rig.grow_to(size);
        println!("\n## {size} Services");
        if wants(Part::Allocation) {
            series.extend(hosts.iter().flat_map(|host| latency::allocation(&rig, host, size)));
        }
        if wants(Part::Creates) {
            latency::creates(&rig, &hosts, metallb.as_ref());
        }
    }
    if wants(Part::NoLookup) {
        hosts.iter().for_each(|host| latency::without_lookup(&rig, host));
    }
    if wants(Part::Footprint) {
        footprint::measure(&rig);
    }
    if let Some(path) = args.chart.as_ref().filter(|_| wants(Part::Allocation)) {
        std::fs::write(path, chart::svg(&args.sizes, &series))?;
    }
    Ok(())
}

/// The most resident memory that a running process has had.
fn peak_mebibytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(peak.parse::<f64>().ok()? / 1024.0)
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
