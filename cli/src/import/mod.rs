//! `vipam import`

mod translate;

use std::path::PathBuf;

use anyhow::Result;
use kube::api::ListParams;
use vipam::Settings;

use crate::cluster::{Cluster, Kind};
use crate::common::{Common, Outcome};
use crate::documents::Document;
use crate::files;
use crate::output::{Format, progress};

const METALLB: Kind = Kind::new("metallb.io", "v1beta1", "IPAddressPool", "ipaddresspools");
const CILIUM: [Kind; 2] = [
    Kind::new("cilium.io", "v2", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools"),
    Kind::new("cilium.io", "v2alpha1", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools"),
];

#[derive(clap::Args)]
pub struct Args {
    /// kube-vip's ConfigMap, MetalLB or Cilium pools, or kube-router's DaemonSet, and any Services; - for standard input
    #[arg(required_unless_present = "cluster", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read all of those from the cluster
    #[arg(long)]
    cluster: bool,

    /// Reserve each Service's address for it, so that a rebuilt cluster gets the same addresses
    #[arg(long)]
    pin: bool,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let mut documents = files::read(&args.files, &common.console)?;
    if args.cluster {
        documents.extend(read_cluster(&Cluster::connect(common).await?).await?);
    }
    let import = translate::translate(&documents, args.pin)?;
    let format = if common.output == Format::Json { Format::Json } else { Format::Yaml };
    common.console.print(&format.render(&import.settings, |_| String::new())?)?;

    let mistakes: Vec<_> =
        Settings::parse(&serde_json::to_string(&import.settings)?).err().iter().flat_map(|all| all.iter()).collect();
    for (label, texts) in [("changed", &import.changes), ("not carried over", &import.losses), ("error", &mistakes)] {
        texts.iter().for_each(|text| common.console.note(label, text));
    }
    Ok(Outcome::findings_if(!mistakes.is_empty()))
}

async fn read_cluster(cluster: &Cluster) -> Result<Vec<Document>> {
    let _progress = progress("Reading", None);
    let mut documents = cluster.all(CILIUM[0]).await?;
    if documents.is_empty() {
        documents = cluster.all(CILIUM[1]).await?;
    }
    documents.extend(cluster.list(Kind::CONFIG_MAP, ListParams::default().fields("metadata.name=kubevip")).await?);
    for kind in [METALLB, Kind::SERVICE].into_iter().chain(Kind::WORKLOADS) {
        documents.extend(cluster.all(kind).await?);
    }
    Ok(documents)
}
