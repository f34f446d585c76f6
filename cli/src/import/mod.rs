//! `vipam import`

mod cluster;
mod translate;

use std::path::PathBuf;

use anyhow::Result;
use vipam::Settings;

use self::translate::Sources;
use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::files::{self, Strays};
use crate::output::Format;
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
    let files = files::read(&args.files, Strays::Skip, console)?;
    let mut sources: Sources =
        files.into_iter().flat_map(|file| file.documents).map(|packed| packed.unpack()).collect();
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
