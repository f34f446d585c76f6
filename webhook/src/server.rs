//! The HTTP side: routes, limits and a clean stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::Args;
use crate::policy::Policy;
use crate::review;

/// Kubewarden's limit.
const MAX_BODY: usize = 2 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn run(args: &Args, policy: Arc<Policy>, certificates: RustlsConfig) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let draining = Arc::new(AtomicBool::new(false));
    let listener = TcpListener::bind(args.health_listen)
        .await
        .with_context(|| format!("cannot listen on {}", args.health_listen))?;
    tokio::spawn(axum::serve(listener, health(Arc::clone(&policy), Arc::clone(&draining))).into_future());

    let handle = Handle::new();
    let (stop, drain, timeout) = (handle.clone(), args.drain, args.timeout);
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
    let mut server = axum_server::bind(args.listen).acceptor(acceptor).handle(handle);
    // Longer than the API server keeps an idle connection, so that it is never the one surprised.
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(120));
    tracing::info!(address = %args.listen, "serving");
    let routes = Router::new().route("/mutate", post(mutate)).with_state(policy);
    server.serve(routes.into_make_service()).await.with_context(|| format!("cannot serve on {}", args.listen))
}

async fn mutate(State(policy): State<Arc<Policy>>, body: Body) -> Response {
    let body = match tokio::time::timeout(READ_TIMEOUT, to_bytes(body, MAX_BODY)).await {
        Ok(Ok(body)) => body,
        Ok(Err(error)) => {
            return (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have 2 MiB at most: {error}"))
                .into_response();
        }
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the review did not arrive in time").into_response(),
    };
    match review::answer(&policy, &body).await {
        Ok(review) => ([(header::CONTENT_TYPE, "application/json")], review.to_string()).into_response(),
        Err(error) => (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}")).into_response(),
    }
}

fn health(policy: Arc<Policy>, draining: Arc<AtomicBool>) -> Router {
    let ready = move |State(policy): State<Arc<Policy>>| async move {
        match policy.readiness() {
            _ if draining.load(Ordering::Relaxed) => (StatusCode::SERVICE_UNAVAILABLE, "draining".to_owned()),
            Ok(()) => (StatusCode::OK, "ok".to_owned()),
            Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
        }
    };
    let metrics = async |State(policy): State<Arc<Policy>>| {
        ([(header::CONTENT_TYPE, OPEN_METRICS)], policy.metrics.render(policy.readiness().is_ok()))
    };
    let routes = Router::new().route("/healthz", get(async || "ok"));
    routes.route("/readyz", get(ready)).route("/metrics", get(metrics)).with_state(policy)
}
