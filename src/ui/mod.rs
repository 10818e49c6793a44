//! The dashboard, `/metrics` and `/health`: what is served, and to whom.

mod health;
mod prometheus;
mod server;
mod status;

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, TcpListener};

use stream_operators::log;
use stream_runtime::{Launch, Monitor};

use self::health::Health;
use self::prometheus::Exporter;
use self::server::{Request, Response, Server};
use self::status::Status;
use crate::{Cluster, JobError, StreamGraph};

const PAGE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/format.js"),
    include_str!("page/elements.js"),
    include_str!("page/measure.js"),
    include_str!("page/diagnose.js"),
    include_str!("page/graph.js"),
    include_str!("page/stages.js"),
    include_str!("page/panels.js"),
    include_str!("page/main.js"),
);

fn listen(address: &str) -> Result<TcpListener, JobError> {
    TcpListener::bind(address).map_err(|error| {
        let way_out = match error.kind() {
            std::io::ErrorKind::AddrInUse => "give `--ui` another port, or port 0 for any that is free",
            _ => "give `--ui` an address of this machine with a port, such as 127.0.0.1:8081",
        };
        JobError::setup(format!("cannot serve the dashboard at {address:?}: {error}; {way_out}"))
    })
}

/// Answers at `address` until the job has ended. It listens first, so a port that is taken fails the job before
/// anything is written.
pub(crate) fn serve(
    address: &str,
    graph: &StreamGraph,
    cluster: Option<&Cluster>,
    launch: impl FnOnce() -> Result<Launch, JobError>,
) -> Result<Launch, JobError> {
    let (listener, mut launch) = (listen(address)?, launch()?);
    let failed = |error| JobError::setup(format!("cannot serve the dashboard: {error}"));
    let address = listener.local_addr().map_err(failed)?;
    let site = Site {
        status: Status::new(graph, cluster),
        exporter: Exporter::new(graph, cluster),
        monitor: launch.monitor(),
        is_loopback: address.ip().to_canonical().is_loopback(),
    };
    let server = Server::start(listener, move |request| site.answer(request)).map_err(failed)?;
    launch.keep_ui(address, Box::new(server));
    log::tell(&format!("the dashboard is at http://{address}"));
    Ok(launch)
}

struct Site {
    status: Status,
    exporter: Exporter,
    monitor: Monitor,
    is_loopback: bool,
}

impl Site {
    fn answer(&self, request: &Request<'_>) -> Response {
        if self.is_loopback && !is_localhost_or_ip(request.host) {
            return Response::plain("403 Forbidden", "open the dashboard as localhost or by its IP address");
        }
        match request.path {
            "/" => page(),
            "/status.json" => Response::ok("application/json", self.status.to_json(&self.monitor)),
            "/metrics" => Response::ok(prometheus::CONTENT_TYPE, self.exporter.text(&self.monitor)),
            "/health" => {
                let health = Health::of(&self.monitor.overview().condition);
                Response::plain(
                    if health.is_good { "200 OK" } else { "503 Service Unavailable" },
                    &health.in_one_line(),
                )
            }
            _ => Response::plain("404 Not Found", "the pages here are /, /metrics and /health"),
        }
    }
}

/// Any other `Host` may be a web site that points its own name at 127.0.0.1, to read the page through a browser.
fn is_localhost_or_ip(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The page holds none of the user's text: its script fetches that, and may only set it as text.
fn page() -> Response {
    let random = RandomState::new();
    let nonce = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    let html = PAGE
        .replace("<!-- style -->", &format!("<style nonce=\"{nonce}\">\n{STYLE}</style>"))
        .replace("<!-- script -->", &format!("<script type=\"module\" nonce=\"{nonce}\">\n{SCRIPT}</script>"));
    Response::ok("text/html; charset=utf-8", html).allowing(&format!(
        "script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; \
         require-trusted-types-for 'script'"
    ))
}
