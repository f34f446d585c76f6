//! The flags of `vipam reconcile`.

use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of manifests, to see which addresses they pin; - for standard input. Without them, a Service that
    /// Flux or Argo CD applies is moved only to mend a duplicate
    #[arg(value_name = "MANIFEST", conflicts_with = "watch")]
    pub manifests: Vec<PathBuf>,

    /// Show what would be done
    #[arg(long, conflicts_with = "watch")]
    pub dry_run: bool,

    #[command(flatten)]
    pub repairs: Repairs,

    /// Wait this long for the policy to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 0, conflicts_with = "watch")]
    pub wait: u16,

    /// Exit with 0 even if some Service could not be mended
    #[arg(long, conflicts_with = "watch")]
    pub exit_zero: bool,

    /// Keep running, as a controller
    #[arg(long)]
    pub watch: bool,

    /// As a controller, only serve the gauges; this needs no right to write anything
    #[arg(long, requires = "watch", conflicts_with_all = ["lease", "Repairs"])]
    pub read_only: bool,

    /// The Lease that elects one of several controllers [default: vipam-reconciler in the context's namespace]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "watch")]
    pub lease: Option<String>,

    /// How long a silent leader keeps the Lease
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u16).range(2..))]
    pub lease_seconds: u16,

    /// Where the controller serves /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    pub health_listen: SocketAddr,
}

// The repairs that are made only on request. A doc comment here would become the help of the command.
#[derive(Default, clap::Args)]
pub struct Repairs {
    /// Also move addresses that vipam did not assign; a migrated cluster has only those
    #[arg(long)]
    pub include_unmarked: bool,

    /// Move assigned addresses out of this draining pool
    #[arg(long, value_name = "POOL")]
    pub drain: Option<String>,

    /// Move assigned addresses that are excluded, reserved for another Service, or not the Service's reservation
    #[arg(long)]
    pub follow_settings: bool,

    /// Remove kube-vip-cloud-provider's or OpenELB's finalizer from served Services
    #[arg(long)]
    pub remove_finalizers: bool,

    /// Write the addresses to status.loadBalancer.ingress, for data planes that read only that
    #[arg(long)]
    pub publish_status: bool,
}
