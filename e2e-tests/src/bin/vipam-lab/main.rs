//! Runs the demo, a cluster to play with, or one fixture. The Makefile calls it.

mod replay;

use std::path::PathBuf;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use vipam_e2e::{Lab, source};

#[derive(Parser)]
enum Command {
    /// Applies example Services to a throwaway cluster and shows what each got
    Demo,
    /// Keeps a throwaway cluster running until it is interrupted
    Cluster {
        #[arg(long)]
        settings: Option<PathBuf>,
    },
    /// Stands in for `kwctl run` with a recorded session
    Run(replay::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Demo => demo(&start(None)?),
        Command::Cluster { settings } => cluster(settings),
        Command::Run(args) => replay::run(&args).map(|response| println!("{response}")),
    }
}

fn start(settings: Option<PathBuf>) -> anyhow::Result<Lab> {
    let settings = std::fs::read_to_string(settings.unwrap_or_else(|| source("examples/dual-stack.yaml")))?;
    vipam::Settings::parse(&serde_saphyr::from_str::<serde_json::Value>(&settings)?.to_string())?;
    println!("Starting etcd, kube-apiserver and the policy on loopback, with these settings:\n\n{settings}");
    Ok(Lab::start(&settings))
}

fn demo(lab: &Lab) -> anyhow::Result<()> {
    for name in ["plain", "dual-stack", "legacy", "denied"] {
        let file = format!("examples/services/{name}.yaml");
        let output = lab.kubectl("apply -f -", &std::fs::read_to_string(source(&file))?);
        println!("\n$ kubectl apply -f {file}\n{}", (output.stdout + &output.stderr).trim_end());
        anyhow::ensure!((output.code == Some(0)) == (name != "denied"), "that was not meant to happen");
    }
    let columns = r"NAME:.metadata.name,ADDRESSES:.metadata.annotations.kube-vip\.io/loadbalancerIPs";
    let table = lab.kubectl(&format!("get services -l implementation=kube-vip -o custom-columns={columns}"), "").ok();
    println!("\n{table}\n$ vipam status\n{}\nCleaning up.", lab.vipam("status", "").ok());
    Ok(())
}

fn cluster(settings: Option<PathBuf>) -> anyhow::Result<()> {
    // Caught from the start, so that the servers and their folder never outlive this process.
    let runtime = tokio::runtime::Runtime::new()?;
    let [mut interrupt, mut terminate] = runtime.block_on(async {
        std::io::Result::Ok([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?])
    })?;
    let lab = start(settings)?;
    let folders = [
        std::env::var("VIPAM_TOOLS").map(|tools| PathBuf::from(tools).join("bin")).ok(),
        vipam_e2e::binary("vipam").parent().map(PathBuf::from),
    ];
    let path: String = folders.iter().flatten().map(|folder| format!("{}:", folder.display())).collect();
    println!("\nReady. In another terminal:\n\n  export KUBECONFIG={} PATH={path}$PATH", lab.kubeconfig.display());
    println!(
        "  kubectl apply -f examples/services/plain.yaml\n  vipam status\n\nCtrl-C stops it and removes everything."
    );
    runtime.block_on(async {
        tokio::select! {
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    })
}
