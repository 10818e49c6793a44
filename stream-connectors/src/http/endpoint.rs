//! One try of one request. No text that leaves this file has the URL or a header in it.

use std::io::Read;
use std::net::IpAddr;
use std::time::Duration;

use ureq::http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error, Proxy};

use super::request::Request;
use super::retry_after::retry_after;
use super::secrets::Secrets;
use super::settings::Settings;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// An answer that is read to its end leaves its connection fit for the next request. A longer one is not worth that.
const MOST_BYTES_READ: u64 = 64 << 10;
const MOST_CHARACTERS_KEPT: usize = 500;

pub(super) struct Endpoint {
    agent: Agent,
    url: Uri,
    headers: HeaderMap,
    secrets: Secrets,
}

pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) retry_after: Option<Duration>,
    /// The start of its body, unless it is a success.
    pub(super) text: String,
}

/// Why there was no answer.
pub(super) struct Silence {
    pub(super) cause: String,
    pub(super) may_pass: bool,
}

impl Endpoint {
    /// Checks the settings. It connects to nothing yet.
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        settings.check_limits()?;
        let url = parse_url(&settings.url).map_err(|problem| {
            format!("its URL {problem}; give one such as `https://example.com/hook` (yours may be a secret, and is not shown)")
        })?;
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would take the record and the headers to another host, or turn the POST into an empty GET.
            .max_redirects(0)
            .timeout_global(Some(settings.timeout.into()))
            .max_idle_connections(settings.in_flight)
            .max_idle_connections_per_host(settings.in_flight)
            .proxy(Proxy::try_from_env().filter(|_| !is_this_machine(&url)))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("stream-dsl/", env!("CARGO_PKG_VERSION")));
        let headers = parse_headers(&settings.headers)?;
        Ok(Self { agent: config.build().into(), url, headers, secrets: Secrets::of(settings) })
    }

    pub(super) fn post(&self, request: &Request) -> Result<Answer, Silence> {
        let post = self.agent.post(self.url.clone()).header(IDEMPOTENCY_KEY, &request.key);
        let post = self.headers.iter().fold(post, |post, (name, value)| post.header(name, value));
        let (head, body) = post.send(&request.body).map_err(|error| self.silence(&error))?.into_parts();
        let mut bytes = Vec::new();
        // The status stands even if the rest of the answer is lost.
        let _ = body.into_reader().take(MOST_BYTES_READ).read_to_end(&mut bytes);
        let mut answer = Answer { status: head.status, retry_after: retry_after(&head.headers), text: String::new() };
        if !head.status.is_success() {
            let text = self.secrets.hide_in(String::from_utf8_lossy(&bytes).trim());
            answer.text = text.chars().take(MOST_CHARACTERS_KEPT).collect();
        }
        Ok(answer)
    }

    fn silence(&self, error: &Error) -> Silence {
        let hidden = |text: String| self.secrets.hide_in(&text);
        let (cause, may_pass) = match error {
            Error::Timeout(_) => ("there was no answer within the timeout".to_owned(), true),
            Error::HostNotFound => ("the URL's host was not found".to_owned(), true),
            // rustls reports through `io::Error`.
            Error::Io(error) if error.to_string().starts_with("invalid peer certificate") => {
                let advice = "check the URL's host, or add the certificate's authority to those that the system trusts";
                (format!("the receiver is not trusted: {}; {advice}", hidden(error.to_string())), false)
            }
            Error::Io(error) => (format!("the connection failed: {}", hidden(error.to_string())), true),
            Error::Http(_) | Error::BadUri(_) | Error::Tls(_) | Error::Rustls(_) | Error::InvalidProxyUrl => {
                (format!("it cannot make a request: {}", hidden(error.to_string())), false)
            }
            _ => (format!("the request failed: {}", hidden(error.to_string())), true),
        };
        Silence { cause, may_pass }
    }
}

fn parse_url(text: &str) -> Result<Uri, &'static str> {
    let url: Uri = text.trim().parse().map_err(|_| "is not well formed")?;
    if !matches!(url.scheme_str(), Some("http" | "https")) {
        return Err("does not start with `https://` or `http://`");
    }
    let (authority, host) = url.authority().map(|it| (it.as_str(), it.host())).unwrap_or_default();
    if host.is_empty() {
        return Err("has no host");
    }
    // Such a port would be passed over, and the request go to the usual one.
    if url.port_u16().is_none() && !authority.trim_end_matches(':').ends_with(host) {
        return Err("has a port that is no number up to 65535");
    }
    Ok(url)
}

/// A proxy would take such a host for itself.
fn is_this_machine(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// An error gives the header's number, as a mistake may have put the secret into its name.
fn parse_headers(given: &[(String, String)]) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for ((name, value), number) in given.iter().zip(1..) {
        let name = HeaderName::try_from(name).map_err(|_| {
            format!("the name of its header number {number} is not valid; write it as in `.header(\"X-Token\", token)`")
        })?;
        if [IDEMPOTENCY_KEY, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
            return Err(format!("it sets the header `{name}` itself; remove yours"));
        }
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
            format!("the value of its header number {number} has a line break or a control character; remove that")
        })?;
        value.set_sensitive(true);
        headers.try_append(name, value).map_err(|_| "it has too many headers")?;
    }
    if !headers.contains_key(CONTENT_TYPE) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    Ok(headers)
}
