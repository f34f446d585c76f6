//! `vipam lock`

mod candidates;
mod file;
mod rehearse;
mod remarks;
mod report;
mod resolve;
mod review;
mod settle;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use self::file::Lock;
use self::remarks::Remarks;
use self::report::Report;
use self::resolve::{Inputs, resolve};
use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::repository::Repository;
use crate::settings;
use crate::world::World;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of manifests; - for standard input
    #[arg(required_unless_present_any = ["cluster", "services"], value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,

    /// What runs today, such as the output of `kubectl get services -A -o json`
    #[arg(long, value_name = "FILE")]
    services: Vec<PathBuf>,

    /// Read what runs today from the cluster
    #[arg(long)]
    cluster: bool,

    /// The lock to read and write
    #[arg(long, value_name = "FILE", default_value = "vipam.lock.yaml")]
    file: PathBuf,

    /// Drop the entries of Services that are in neither the manifests nor the cluster
    #[arg(long)]
    prune: bool,

    /// Write nothing, and exit with 1 if the lock is out of date
    #[arg(long)]
    check: bool,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let console = &common.console;
    // The installed settings will not do, since the last lock has been merged into them.
    let is_lock = |path: &PathBuf| {
        *path == args.file || path.canonicalize().is_ok_and(|it| args.file.canonicalize().ok() == Some(it))
    };
    let paths: Vec<_> = common.settings.iter().filter(|path| !is_lock(path)).cloned().collect();
    ensure!(!paths.is_empty(), "--settings is required: name the values that the lock is to go with");
    let own = settings::read_unchecked(&paths, console)?;
    let plain = settings::parse(&settings::origin(&paths), &own)?;
    let (name, old) = (args.file.display().to_string(), Lock::read(&args.file, console)?);
    let before = old.clone().unwrap_or_default();

    let cluster = if args.cluster { Some(Cluster::connect(common).await?) } else { None };
    let locked = settings::parse(&name, &before.over(&own))?;
    let mut world = World::load_under(locked, cluster.as_ref(), &args.services, common).await?;
    if let Some(cluster) = &cluster {
        world.read_namespaces(cluster).await?;
    }
    let repository = Repository::read(&args.manifests, common.namespace.as_deref(), "lock", console)?;
    repository.furnish(&mut world, console)?;
    repository.warn_of_assumed_namespace(console);

    let mut remarks = Remarks::default();
    let inputs = Inputs {
        own: &own,
        plain: &plain,
        old: &before,
        repository: &repository,
        prunes: args.prune,
        sees_git: !args.manifests.is_empty(),
        sees_cluster: args.cluster || !args.services.is_empty(),
    };
    let new = resolve(&inputs, &mut world, &mut remarks)?;
    remarks.warnings.iter().for_each(|warning| console.note("warning", warning));
    if !remarks.denials.is_empty() {
        remarks.denials.iter().for_each(|denial| console.note("error", denial));
        console.note(
            "error",
            &format!(
                "{name} is left as it was; delete an entry to have it planned anew, or --prune those that are gone"
            ),
        );
        return Ok(Outcome::Findings);
    }

    let mut report = Report::new(name, old.as_ref(), &new);
    if !report.up_to_date && !args.check {
        new.write(&args.file)?;
        report.written = true;
    }
    common.print(&report, Report::render)?;
    Ok(Outcome::findings_if(args.check && !report.up_to_date))
}
