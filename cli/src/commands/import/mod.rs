//! `vipam import`. Somebody who leaves another allocator needs settings under which no address changes.

mod annotations;
mod cluster;
mod reserve;
mod translate;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use vipam::Settings;

use crate::common::{Common, Outcome};
use crate::load::cluster::{Cluster, Kind};
use crate::load::documents::{Document, Packed};
use crate::load::installation;
use crate::load::repository::Repository;
use crate::load::settings::{Values, settings_warnings};
use crate::print::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with another allocator's objects or Helm values, and any Services, Nodes and kube-vip's
    /// manifest; - for standard input
    #[arg(required_unless_present_any = ["cluster", "pools"], value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read all of those from the cluster
    #[arg(long)]
    cluster: bool,

    /// Reserve each Service's address for it, so that a rebuilt cluster gets the same addresses
    #[arg(long)]
    pin: bool,

    /// Turn kube-vip's cidr- and range- keys into pools: those of the old allocator, or those of vipam's own settings,
    /// as --settings or --cluster gives them
    #[arg(long)]
    pools: bool,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let console = &common.console;
    let cluster = if args.cluster { Some(Cluster::connect(common).await?) } else { None };
    let mut repository = Repository::read(&args.files, &[], common.namespace.as_deref(), common)?;
    if args.pin {
        repository.warn_of_assumed_namespace(console);
    }
    let mut documents: Vec<_> = repository.others.iter().map(Packed::unpack).collect();
    let import = match own_settings(args, &documents, cluster.as_ref(), common).await? {
        Some(settings) => translate::own_keys(settings)?,
        None => {
            if let Some(cluster) = &cluster {
                documents.extend(cluster::read(cluster, console).await?);
                repository.services.extend(cluster.all(Kind::SERVICE).await?.iter().map(Packed::of));
            }
            let mut import = translate::translate(&documents, args.pin || args.pools)?;
            reserve::and_exclude(repository, &documents, args.pin, &mut import)?;
            import
        }
    };
    let format = if common.output == Format::Json { Format::Json } else { Format::Yaml };
    console.print(&format.render(&import.settings, |_| String::new())?)?;

    let (warnings, mistakes) = match Settings::parse(&serde_json::to_string(&import.settings)?) {
        Ok(settings) => (settings_warnings(&settings), Vec::new()),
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

/// The settings that `--pools` is to convert, if they are vipam's own. The keys of their `configMap` take its place.
async fn own_settings(
    args: &Args,
    documents: &[Document],
    cluster: Option<&Cluster>,
    common: &Common,
) -> Result<Option<Value>> {
    let mut settings = match cluster {
        _ if !args.pools => return Ok(None),
        _ if !common.settings.is_empty() => Values::read(&common.settings, &common.console)?.settings,
        Some(cluster) if installation::find(cluster).await?.is_some() => {
            installation::installed_values(cluster).await?.settings
        }
        _ => return Ok(None),
    };
    if let Some((namespace, name)) = Settings::parse(&settings.to_string())?.config_map() {
        let in_files = documents.iter().find(|each| each.is("", "ConfigMap") && each.name() == name).cloned();
        let found = match (in_files, cluster) {
            (None, Some(cluster)) => cluster.get(Kind::CONFIG_MAP, Some(namespace), name).await?,
            (found, _) => found,
        };
        let found =
            found.with_context(|| format!("the keys are in the ConfigMap {namespace}/{name}; add it, or --cluster"))?;
        let keys = found.data().into_iter().filter(|(key, _)| vipam::kube_vip::is_key(key));
        json_patch::merge(
            &mut settings,
            &keys.map(|(key, value)| (key, value.into())).chain([("configMap".into(), Value::Null)]).collect(),
        );
    }
    Ok(Some(settings))
}
