//! `vipam lock`

mod candidates;
mod file;
mod rehearse;
mod remarks;
mod report;
mod settle;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use vipam::survey::Survey;

use self::candidates::Candidate;
use self::file::Lock;
use self::remarks::Remarks;
use self::report::Report;
use self::settle::Settler;
use crate::cluster::Cluster;
use crate::common::{Common, Outcome};
use crate::documents::some_of;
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

impl Args {
    fn sees_cluster(&self) -> bool {
        self.cluster || !self.services.is_empty()
    }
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
    settings::parse(&settings::origin(&paths), &own)?;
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
    let new = resolve(args, &own, &before, &repository, &mut world, &mut remarks)?;
    world.settings = settings::parse(&name, &new.over(&own))?;
    remarks.warnings.extend(world.survey()?.surprises());
    remarks.warnings.iter().for_each(|warning| console.note("warning", warning));
    if !remarks.denials.is_empty() {
        remarks.denials.iter().for_each(|denial| console.note("error", denial));
        console
            .note("error", &format!("{name} is left as it was; --prune frees the addresses of Services that are gone"));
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

/// `own` are the settings without the lock.
fn resolve(
    args: &Args,
    own: &Value,
    old: &Lock,
    repository: &Repository,
    world: &mut World,
    remarks: &mut Remarks,
) -> Result<Lock> {
    let candidates = candidates::gather(&repository.services, world, remarks)?;
    let mut lock = old.clone();
    if args.prune {
        prune(args, &candidates, &mut lock, remarks);
    }

    let plain_settings = settings::parse("--settings", own)?;
    let plain = Survey::new(&plain_settings, &world.snapshot).map_err(|cause| anyhow!(cause))?;
    let pins = repository.pins.keys().filter(|address| plain.is_pooled(**address));
    lock.on_request.extend(pins.map(ToString::to_string));
    // Helm puts a later list in the place of an earlier one.
    let by_hand = file::on_request(own);
    lock.on_request = if lock.on_request.is_subset(&by_hand) { BTreeSet::new() } else { &lock.on_request | &by_hand };

    // An entry here would hide any later edit of one that was written by hand.
    let by_hand = file::owners(own);
    let is_ours = |each: &&Candidate| !by_hand.contains(each.key()) || old.reservations.contains_key(each.key());
    let ours: Vec<_> = candidates.iter().filter(is_ours).collect();
    let open = Settler { old, world, locked: &world.survey()?, plain: &plain }.settle(&ours, &mut lock, remarks);
    rehearse::rehearse(&candidates, &open, own, world, &mut lock, remarks)?;

    for candidate in candidates.iter().filter(|candidate| candidate.manifest.is_some()) {
        for (address, asker) in lock.entry(candidate.key()).filter_map(|each| repository.pins.get_key_value(&each)) {
            remarks.warn(format!("{asker} asks for {address}, which is locked for {}", candidate.key()));
        }
    }
    Ok(lock)
}

fn prune(args: &Args, candidates: &[Candidate], lock: &mut Lock, remarks: &mut Remarks) {
    let present: BTreeSet<_> = candidates.iter().map(Candidate::key).collect();
    let gone: Vec<_> = lock.reservations.extract_if(.., |key, _| !present.contains(key)).map(|(key, _)| key).collect();
    if !gone.is_empty() && !args.sees_cluster() {
        remarks.warn(format!("no manifest has {}; if a chart makes any of them, add --cluster", some_of(gone)));
    }
    // Only a repository can show that nothing asks for them any more.
    if !args.manifests.is_empty() {
        lock.on_request.clear();
    }
}
