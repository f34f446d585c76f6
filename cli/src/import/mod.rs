//! `vipam import`

mod cluster;
mod translate;

use std::path::PathBuf;

use anyhow::Result;
use vipam::Settings;

use self::translate::Sources;
use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::documents::Packed;
use crate::output::Format;
use crate::repository::Repository;
use crate::settings::surprises;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with another allocator's objects or Helm values, and any Services, Nodes and kube-vip's
    /// manifest; - for standard input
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
    let console = &common.console;
    let repository = Repository::read(&args.files, common.namespace.as_deref(), "import", console)?;
    if args.pin {
        repository.warn_of_assumed_namespace(console);
    }
    let mut sources: Sources = repository.others.iter().chain(&repository.services).map(Packed::unpack).collect();
    (sources.patches, sources.pins) = (repository.patches, repository.pins);
    if args.cluster {
        sources.extend(cluster::read(&Cluster::connect(common).await?, console).await?);
    }
    let import = translate::translate(&sources, args.pin)?;
    let format = if common.output == Format::Json { Format::Json } else { Format::Yaml };
    console.print(&format.render(&import.settings, |_| String::new())?)?;

    let (warnings, mistakes) = match Settings::parse(&serde_json::to_string(&import.settings)?) {
        Ok(settings) => (surprises(&settings), Vec::new()),
        Err(mistakes) => (Vec::new(), mistakes.iter().collect()),
    };
    for (label, texts) in [
        ("changed", &import.changes),
        ("not carried over", &import.losses),
        ("warning", &warnings),
        ("error", &mistakes),
    ] {
        texts.iter().for_each(|text| console.note(label, text));
    }
    Ok(Outcome::findings_if(!mistakes.is_empty()))
}
