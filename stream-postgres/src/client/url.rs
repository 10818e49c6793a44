//! A connection URL, as libpq reads it.
//!
//! No error here quotes the URL: any part of one that is malformed may be a piece of its password.

use std::collections::HashMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;

/// The parameters that are understood, and the variables that stand in for them.
const PARAMETERS: [(&str, &str); 13] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("dbname", "PGDATABASE"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// It has no `Debug`, for the sake of the password.
#[derive(Clone)]
pub(super) struct Url {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub ssl_mode: SslMode,
    pub connect_timeout: Option<Duration>,
    others: HashMap<&'static str, String>,
}

impl Url {
    pub fn parse(url: &str) -> Result<Self, String> {
        let mut given = given_in(url)?;
        given.retain(|_, value| !value.is_empty());
        for (name, variable) in PARAMETERS {
            if let Some(value) = std::env::var(variable).ok().filter(|value| !value.is_empty()) {
                given.entry(name).or_insert(value);
            }
        }
        let host = given.remove("host").unwrap_or_else(|| "localhost".to_owned());
        if host.contains(',') {
            return Err("it has several hosts; give one".to_owned());
        }
        let port = given.get("port").map_or(Ok(5432), |port| port.parse()).map_err(|_| "its port is not a number")?;
        let user = given.remove("user").or_else(|| std::env::var("USER").ok()).ok_or("it names no user")?;
        let seconds = given.get("connect_timeout").map_or(Ok(0), |seconds| seconds.parse::<u32>());
        let seconds = seconds.map_err(|_| "its `connect_timeout` is not a number of seconds")?;
        if given.get("channel_binding").is_some_and(|it| !["disable", "prefer", "require"].contains(&&**it)) {
            return Err("its `channel_binding` is none of disable, prefer and require".to_owned());
        }
        let connect_timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        Ok(Self { host, port, user, ssl_mode: ssl_mode(&given)?, connect_timeout, others: given })
    }

    pub fn get(&self, parameter: &str) -> Option<&str> {
        self.others.get(parameter).map(String::as_str)
    }

    /// Whether the host is the folder of a Unix socket.
    pub fn is_local(&self) -> bool {
        self.host.starts_with('/')
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

fn given_in(url: &str) -> Result<HashMap<&'static str, String>, String> {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or("it must look like postgres://user:password@host:5432/database")?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    if rest.contains('@') {
        return Err(
            "it has an `@` after a `/` or `?`; in a password or parameter write these as %40, %2F and %3F".into()
        );
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    let (host, database) = (host.trim_matches(['[', ']']), path.strip_prefix('/').unwrap_or(path));
    let mut parts = vec![("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let known = |(name, value)| Some((PARAMETERS.iter().find(|known| known.0 == name)?.0, value));
        parts.push(pair.split_once('=').and_then(known).ok_or_else(|| {
            format!("it has a parameter that is none of {}", PARAMETERS.map(|(name, _)| name).join(", "))
        })?);
    }
    let decode = |(name, value)| match percent_decode_str(value).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok((name, text.into_owned())),
        _ => Err(format!("its {name} is not text")),
    };
    parts.into_iter().map(decode).collect()
}

fn ssl_mode(given: &HashMap<&str, String>) -> Result<SslMode, &'static str> {
    let trusts_system = given.get("sslrootcert").is_some_and(|roots| roots == "system");
    Ok(match given.get("sslmode").map(String::as_str) {
        Some("verify-full") => SslMode::VerifyFull,
        None if trusts_system => SslMode::VerifyFull,
        // Anybody can get a certificate from one of the system's authorities, so only its name shows anything.
        Some(_) if trusts_system => return Err("`sslrootcert=system` needs `sslmode=verify-full`"),
        Some("verify-ca") => SslMode::VerifyCa,
        Some("require") => SslMode::Require,
        Some("prefer") | None => SslMode::Prefer,
        Some("allow") => SslMode::Allow,
        Some("disable") => SslMode::Disable,
        Some(_) => return Err("its `sslmode` is none of disable, allow, prefer, require, verify-ca and verify-full"),
    })
}
