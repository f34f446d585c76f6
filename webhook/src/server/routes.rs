//! The HTTP side: routes, limits and a clean stop.

use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::review;
use super::review::Caller;
use crate::args::Args;
use crate::metrics::Metrics;
use crate::policy::Policy;
use crate::registration::Reachability;
use crate::turns::Coordinator;

/// Kubewarden's limit.
const MAX_BODY: usize = 2 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Server {
    coordinator: Coordinator<Policy>,
    metrics: Arc<Metrics>,
    reachability: watch::Receiver<Reachability>,
}

impl Server {
    fn readiness(&self) -> Result<(), String> {
        self.reachability.borrow().problem.clone().map_or_else(|| self.coordinator.readiness(), Err)
    }
}

pub async fn run(
    args: &Args,
    coordinator: Coordinator<Policy>,
    metrics: Arc<Metrics>,
    reachability: watch::Receiver<Reachability>,
    certificates: RustlsConfig,
) -> Result<()> {
    let shared = Arc::new(Server { coordinator, metrics, reachability });
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let draining = Arc::new(AtomicBool::new(false));
    let listener = listen(args.health_listen).await?;
    tokio::spawn(axum::serve(listener, health(Arc::clone(&shared), Arc::clone(&draining))).into_future());

    let handle = Handle::new();
    let stop = handle.clone();
    let drain = args.drain;
    let timeout = args.timeout;
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("draining");
        draining.store(true, Ordering::Relaxed);
        tokio::time::sleep(drain).await;
        stop.graceful_shutdown(Some(timeout));
    });

    let acceptor = RustlsAcceptor::new(certificates).acceptor(NoDelayAcceptor::new());
    let mut server = axum_server::from_tcp(listen(args.listen).await?.into_std()?)?.acceptor(acceptor).handle(handle);
    // Longer than the API server keeps an idle connection, so that it is never the one surprised.
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(120));
    tracing::info!(address = %args.listen, "serving");
    let routes = Router::new().route("/mutate", post(mutate)).route("/mutate/{token}", post(mutate)).with_state(shared);
    server.serve(routes.into_make_service()).await.with_context(|| format!("cannot serve on {}", args.listen))
}

/// As in Go, 0.0.0.0 stands for every address of both families, where the kernel has IPv6.
async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let wide = if address.ip().is_unspecified() { (Ipv6Addr::UNSPECIFIED, address.port()).into() } else { address };
    TcpListener::bind(&[wide, address][..]).await.with_context(|| format!("cannot listen on {address}"))
}

async fn mutate(State(server): State<Arc<Server>>, token: Option<Path<String>>, body: Body) -> Response {
    let caller = match (server.reachability.borrow().secret_route.clone(), token) {
        (None, None) => Caller::Anybody,
        (Some(_), None) => Caller::Unproven,
        (Some(route), Some(Path(token))) if route.admits(&token) => Caller::ApiServer(route),
        (_, Some(_)) => return StatusCode::NOT_FOUND.into_response(),
    };
    let body = match tokio::time::timeout(READ_TIMEOUT, to_bytes(body, MAX_BODY)).await {
        Ok(Ok(body)) => body,
        Ok(Err(error)) => {
            return (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have 2 MiB at most: {error}"))
                .into_response();
        }
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the review did not arrive in time").into_response(),
    };
    match review::answer(&server.coordinator, &server.metrics, caller, &body).await {
        Ok(review::Answer { review, is_deferred }) => {
            // A Service balances connections, not requests. On a new one, the retry can reach a replica that is well.
            let close = is_deferred.then_some([(header::CONNECTION, "close")]);
            (close, [(header::CONTENT_TYPE, "application/json")], review.to_string()).into_response()
        }
        Err(error) => (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}")).into_response(),
    }
}

fn health(server: Arc<Server>, draining: Arc<AtomicBool>) -> Router {
    let ready = move |State(server): State<Arc<Server>>| async move {
        match server.readiness() {
            _ if draining.load(Ordering::Relaxed) => (StatusCode::SERVICE_UNAVAILABLE, "draining".to_owned()),
            Ok(()) => (StatusCode::OK, "ok".to_owned()),
            Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
        }
    };
    let metrics = async |State(server): State<Arc<Server>>| {
        ([(header::CONTENT_TYPE, OPEN_METRICS)], server.metrics.render(server.readiness().is_ok()))
    };
    let routes = Router::new().route("/healthz", get(async || "ok"));
    routes.route("/readyz", get(ready)).route("/metrics", get(metrics)).with_state(server)
}
