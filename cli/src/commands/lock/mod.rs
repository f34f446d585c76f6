//! `vipam lock`. A rebuilt cluster would give out other addresses, so this writes today's into a values file for Git.

mod file;
mod report;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use vipam::{Simulator, listed};

use self::file::LockFile;
use self::report::Report;
use crate::common::{Common, Outcome};
use crate::load::cluster::Cluster;
use crate::load::files::real;
use crate::load::repository::Repository;
use crate::load::settings::Values;
use crate::load::{self, files, installation};
use crate::resolver::{Inputs, Lock, Purpose, resolve};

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

    /// Write nothing, and exit with 1 if the lock is out of date or, with --cluster, not installed
    #[arg(long)]
    check: bool,
}

pub async fn run(args: &Args, common: &Common) -> Result<Outcome> {
    let (console, name) = (&common.console, args.file.display().to_string());
    // The installed settings will not do, since the last lock has been merged into them.
    let paths: Vec<_> = common.settings.iter().filter(|path| real(path) != real(&args.file)).cloned().collect();
    ensure!(!paths.is_empty(), "--settings is required: name the values that the lock is to go with");
    let mut values = Values::read(&paths, console)?;
    let cluster = if args.cluster { Some(Cluster::connect(common).await?) } else { None };
    let mut running = load::simulator_under(&mut values, cluster.as_ref(), &args.services, common).await?;
    if let Some(cluster) = &cluster {
        load::namespaces(&mut running, cluster).await?;
    }
    let own_files = [args.services.as_slice(), std::slice::from_ref(&args.file)].concat();
    let repository = Repository::read(&args.manifests, &own_files, common.namespace.as_deref(), common)?;
    repository.add_objects_to(&mut running, console)?;
    repository.warn_of_assumed_namespace(console);
    load::require_pools(&running)?;

    // Rendering can take long, so other runs are held up only from here on.
    let file = LockFile::open(&args.file, console)?;
    let old = file.lock.clone().unwrap_or_default();
    if args.prune {
        may_prune(args, &values, &old, &repository, &running)?;
    }
    let purpose = Purpose::Lock { prunes: args.prune, sees_git: !args.manifests.is_empty() };
    let inputs = Inputs { settings: &values.settings, old: &old, repository: &repository, purpose };
    let result = resolve(&inputs, running.clone())?;
    result.warnings.iter().for_each(|warning| console.note("warning", warning));
    let mut report = Report::new(&name, file.lock.as_ref(), &result.lock, &repository, &running);
    if !result.errors.is_empty() {
        // The addresses on request may be why the pool is full.
        report.on_request_and_why().for_each(|text| console.note("note", &text));
        result.errors.iter().for_each(|error| console.note("error", error));
        let advice = "delete an entry to have it planned anew, or --prune those that are gone";
        console.note("error", &format!("{name} is left as it was; {advice}"));
        return Ok(Outcome::Findings);
    }

    if !report.up_to_date && !args.check {
        file.write(&result.lock, console)?;
        report.written = true;
    }
    if let Some(cluster) = cluster.as_ref().filter(|_| args.check) {
        let expected = Lock::of_settings(&old.over(&values.settings))?;
        match installation::installed_values(cluster).await {
            Ok(installed) => report.installed = Some(Lock::of_settings(&installed.settings)? == expected),
            Err(error) => console.note("warning", &format!("the lock is not compared with the cluster's: {error:#}")),
        }
    }
    common.print(&report, Report::render)?;
    Ok(Outcome::findings_if(args.check && (!report.up_to_date || report.installed == Some(false))))
}

/// A source that gave nothing does not show that every Service is gone.
fn may_prune(args: &Args, values: &Values, old: &Lock, repository: &Repository, running: &Simulator) -> Result<()> {
    let sees_cluster = args.cluster || !args.services.is_empty();
    let in_values = Lock::of_settings(&values.settings)?.reservations;
    let repeated: Vec<_> = old.reservations.iter().filter(|(key, entry)| in_values.get(key) == Some(entry)).collect();
    let obstacle = if !repository.empty.is_empty() {
        format!("no manifest was read from {}", listed(&repository.empty))
    } else if sees_cluster && running.services().next().is_none() {
        let exports = args.services.iter().map(|path| files::origin(path));
        format!("no Service was read from {}", listed(exports.chain(args.cluster.then(|| "the cluster".into()))))
    } else if repository.is_incomplete && !sees_cluster {
        "a kustomization did not build; mend that, or add --cluster".to_owned()
    } else if !repeated.is_empty() {
        format!(
            "{} repeats the lock's entries for {}, as the output of `helm get values` does, and Helm would keep them; \
             take lock, settings.reservations and settings.onRequest out of it, but for what you wrote yourself",
            values.origin,
            listed(repeated.iter().map(|(key, _)| key))
        )
    } else {
        return Ok(());
    };
    bail!("nothing is pruned: {obstacle}")
}
