//! `vipam reconcile --watch`. A duplicate must be mended within seconds, and only a watch shows who came first.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::Store;
use kube::runtime::reflector::store::Writer;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use vipam::{MemoryEntry, Service, ServiceKey, Simulator};

use super::apply::{Applied, Patcher};
use super::args::Args;
use super::election::Election;
use super::gauges::Gauges;
use super::memory::Holdings;
use super::observed::Arrivals;
use super::scope::Scope;
use super::task::Task;
use super::{gauges, memory, tasks};
use crate::common::Common;
use crate::load::cluster::{Cluster, Kind, call};
use crate::load::documents::metadata;
use crate::load::history::keep_only_history;
use crate::load::{self, installation};
use crate::print::safe;

const RESYNC: Duration = Duration::from_secs(60);
/// Lets a burst of changes become one pass, and the policy's cache catch up with them.
const SETTLE: Duration = Duration::from_millis(500);
/// The pause after a failure. It does not grow, since a duplicate may be waiting.
const RETRY: Duration = Duration::from_secs(2);
/// The API server's limit for an Event's note.
const NOTE_BYTES: usize = 1_024;

pub async fn run(cluster: &Cluster, args: &Args, common: &Common) -> Result<()> {
    let filter = tracing_subscriber::EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).init();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let gauges = Arc::new(Gauges::default());
    let listener = gauges::listen(args.health_listen).await?;
    tokio::spawn(axum::serve(listener, Arc::clone(&gauges).routes()).into_future());

    let (services, arrivals) = watch_services(cluster);
    let recorder = Recorder::new(cluster.0.clone(), "vipam".into());
    let controller = Controller { cluster, args, common, services, arrivals, recorder, gauges: &gauges };
    let mut election = Election::new(
        cluster,
        args.lease.as_deref().unwrap_or("vipam-reconciler"),
        Duration::from_secs(args.lease_seconds.into()),
    )
    .await;
    // Dropping the work midway is safe: each patch is whole, and conditional on the version that it was made for.
    tokio::select! {
        result = controller.campaign(&mut election) => result?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    if !args.read_only && !matches!(timeout(Duration::from_secs(5), election.resign()).await, Ok(Ok(()))) {
        tracing::warn!("could not hand over the lease, so a successor must wait for it to expire");
    }
    tracing::info!("stopped");
    Ok(())
}

/// The receiver is told of each change that calls for a pass.
fn watch_services(cluster: &Cluster) -> (Store<DynamicObject>, watch::Receiver<Arrivals>) {
    let writer = Writer::new(Kind::SERVICE.resource());
    let store = writer.as_reader();
    let (sender, arrivals) = watch::channel(Arrivals::default());
    let events = watcher(cluster.api(Kind::SERVICE, None), watcher::Config::default())
        .modify(|service| keep_only_history(service.managed_fields_mut()))
        .inspect_ok(move |event| _ = sender.send_if_modified(|arrivals| arrivals.note(event)))
        .reflect(writer);
    tokio::spawn(events.for_each(async |event| {
        if let Err(error) = event {
            tracing::warn!(%error, "the watch failed");
            sleep(RETRY).await;
        }
    }));
    (store, arrivals)
}

struct Controller<'a> {
    cluster: &'a Cluster,
    args: &'a Args,
    common: &'a Common,
    services: Store<DynamicObject>,
    arrivals: watch::Receiver<Arrivals>,
    recorder: Recorder,
    gauges: &'a Gauges,
}

/// What one resync period keeps between passes.
#[derive(Default)]
struct Period {
    /// Tasks that failed, each with its Service's version. They wait for a freed address, an edit or the next period.
    stuck: BTreeSet<(Task, Option<String>)>,
    held: BTreeSet<IpAddr>,
    /// What the memory was last brought up to.
    recorded: Option<Holdings>,
}

impl Controller<'_> {
    async fn campaign(&self, election: &mut Election) -> Result<()> {
        self.services.wait_until_ready().await?;
        self.gauges.ready.store(true, Ordering::Relaxed);
        if self.args.read_only {
            self.work().await;
        }
        loop {
            let term = election.win().await;
            tracing::info!("leading");
            self.gauges.leader.set(1);
            tokio::select! {
                () = election.hold(term) => tracing::warn!("lost the lease"),
                () = self.work() => {}
            }
            self.gauges.step_down();
        }
    }

    async fn work(&self) {
        loop {
            if let Err(error) = self.period().await {
                tracing::error!(error = format!("{error:#}"), "cannot reconcile");
                sleep(RETRY).await;
            }
        }
    }

    /// Reads the settings afresh, and then makes a pass for each change until the next resync.
    async fn period(&self) -> Result<()> {
        let end = Instant::now() + RESYNC;
        let mut surroundings = Simulator::new(installation::values(Some(self.cluster), self.common).await?.parse()?);
        load::surroundings(&mut surroundings, self.cluster).await?;
        load::namespaces(&mut surroundings, self.cluster).await?;
        load::memory(&mut surroundings, self.cluster).await.ok();
        let (mut patcher, mut period) = (Patcher::new(self.cluster.clone()), Period::default());
        let mut arrivals = self.arrivals.clone();
        loop {
            // The arrivals are read last, so that they are never behind the Services.
            arrivals.mark_unchanged();
            let services = self.services.state();
            patcher.observed.arrivals = Some(arrivals.borrow().clone());
            let mut simulator = surroundings.clone();
            load::add(&mut simulator, services.iter().map(|service| Kind::SERVICE.document(service)))?;
            self.pass(simulator, &mut patcher, &mut period).await?;
            if Instant::now() >= end || timeout_at(end, arrivals.changed()).await.is_err() {
                return Ok(());
            }
            sleep(SETTLE).await;
        }
    }

    async fn pass(&self, mut simulator: Simulator, patcher: &mut Patcher, period: &mut Period) -> Result<()> {
        load::require_pools(&simulator)?;
        self.gauges.update(&simulator);
        if self.args.read_only {
            return Ok(());
        }
        self.remember(&simulator, period).await;
        let held = simulator.held();
        if !period.held.is_subset(&held) {
            period.stuck.clear();
        }
        period.held = held;

        let scope = &Scope::new(&self.args.repairs, self.common);
        for listed in tasks::list(&simulator, scope, &patcher.observed)? {
            let attempt = (listed.clone(), metadata(&simulator.object(&listed.key)).resource_version);
            if period.stuck.contains(&attempt) {
                continue;
            }
            for (task, applied) in patcher.run(&mut simulator, scope, &listed).await? {
                period.held.extend(simulator.service(&task.key).into_iter().flat_map(Service::addresses));
                period.stuck.extend(matches!(applied, Applied::Needless | Applied::Failed(_)).then(|| attempt.clone()));
                if let Applied::Done(text) | Applied::Failed(text) = &applied {
                    self.announce(&simulator, &task, matches!(applied, Applied::Done(_)), text).await;
                }
            }
        }
        Ok(())
    }

    /// A failure is no reason to leave Services unmended. The next pass tries again.
    async fn remember(&self, simulator: &Simulator, period: &mut Period) {
        let Some(config_map) = simulator.settings().memory() else { return };
        let holdings = memory::holdings(simulator);
        if period.recorded.as_ref() == Some(&holdings) {
            return;
        }
        match memory::record(self.cluster, config_map, &holdings).await {
            Ok(begun) => {
                period.recorded = Some(holdings);
                for MemoryEntry { address, holder, .. } in begun {
                    let note = format!("has the address {address}");
                    self.publish(simulator, &holder, EventType::Normal, "AddressHeld", &note).await;
                }
            }
            Err(error) => tracing::error!(error = format!("{error:#}"), "cannot keep the memory"),
        }
    }

    async fn announce(&self, simulator: &Simulator, task: &Task, done: bool, result: &str) {
        tracing::info!(service = %task.key, action = %task.action, done, result, "reconciled");
        let (type_, reason) =
            if done { (EventType::Normal, "Reconciled") } else { (EventType::Warning, "ReconcileFailed") };
        self.publish(simulator, &task.key, type_, reason, &format!("{}: {result}", task.action)).await;
    }

    async fn publish(&self, simulator: &Simulator, key: &ServiceKey, type_: EventType, reason: &str, note: &str) {
        let mut note = safe(note);
        note.truncate(note.floor_char_boundary(NOTE_BYTES));
        let event =
            Event { type_, reason: reason.into(), note: Some(note), action: "Reconcile".into(), secondary: None };
        let service = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Service".into()),
            namespace: Some(key.namespace.clone()),
            name: Some(key.name.clone()),
            uid: metadata(&simulator.object(key)).uid,
            ..ObjectReference::default()
        };
        if let Err(error) = call(self.recorder.publish(&event, &service)).await {
            tracing::warn!(error = format!("{error:#}"), "cannot record the Event");
        }
    }
}
