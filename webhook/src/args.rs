//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// Serves the vipam policy module as an HTTPS admission webhook, for clusters without Kubewarden.
///
/// Reviews go to POST /mutate. The cluster is found as kubectl finds it, or else from the Pod's ServiceAccount.
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Args {
    /// The policy module
    #[arg(long, value_name = "FILE")]
    pub module: PathBuf,

    /// The policy's settings as YAML or JSON; read again when the file changes
    #[arg(long, value_name = "FILE")]
    pub settings: PathBuf,

    /// The serving certificate chain as PEM; read again when the file changes
    #[arg(long, value_name = "FILE")]
    pub cert_file: PathBuf,

    /// The certificate's private key as PEM
    #[arg(long, value_name = "FILE")]
    pub key_file: PathBuf,

    /// Write those two files from the Secret NAME-tls, which is filled if it is empty or gone, and make the
    /// MutatingWebhookConfiguration NAME trust them
    #[arg(long, value_name = "NAME")]
    pub self_signed: Option<String>,

    /// Answer only the API server: register a secret path ahead of the MutatingWebhookConfiguration NAME, which must end
    /// in -webhook, and give no verdict on /mutate
    #[arg(long, value_name = "NAME")]
    pub secret_route: Option<String>,

    /// Accept only clients with a certificate from this authority
    #[arg(long, value_name = "FILE")]
    pub client_ca_file: Option<PathBuf>,

    /// Where to serve reviews over HTTPS; 0.0.0.0 includes IPv6
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8443")]
    pub listen: SocketAddr,

    /// Where to serve /healthz, /readyz and /metrics over HTTP
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub health_listen: SocketAddr,

    /// The time allowed for one review
    #[arg(long, value_name = "SECONDS", default_value = "8", value_parser = seconds)]
    pub timeout: Duration,

    /// The memory allowed for one review
    #[arg(long, value_name = "MIB", default_value_t = 128, value_parser = clap::value_parser!(u16).range(2..=2048))]
    pub guest_memory: u16,

    /// Deny requests that need a list once its watch has been out of touch for this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub max_staleness: Duration,

    /// How long an admitted request keeps its claim if it is never stored; 0 behaves as Kubewarden does
    #[arg(long, value_name = "SECONDS", default_value = "35", value_parser = seconds)]
    pub remember: Duration,

    /// How long to keep serving after SIGTERM, while traffic moves away
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    pub drain: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected 0 to 3600 seconds")
}
