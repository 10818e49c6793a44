//! From a URL to a connection that is ready for requests.

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;
use stream_operators::BoxError;

use super::connection::Connection;
use super::errors::{Lost, code_of};
use super::socket::{Patience, Socket};
use super::tls;
use super::url::{SslMode, Url};

const NO_ENTRY_FOR_CLIENT: &str = "28000";

pub(super) fn connect(url: &Url, patience: &Patience, replicates: bool) -> Result<Connection, BoxError> {
    let mode = if url.is_local() { SslMode::Disable } else { url.ssl_mode };
    let open = || Socket::open(url, patience.clone());
    let log_in = |socket| log_in(url, socket, replicates);
    let is_turned_away = |error: &BoxError| code_of(error) == Some(NO_ENTRY_FOR_CLIENT);
    if mode <= SslMode::Allow {
        let plain = log_in(open()?);
        if mode == SslMode::Disable || !plain.as_ref().is_err_and(is_turned_away) {
            return plain;
        }
    }
    let mut socket = open()?;
    if !offers_tls(&mut socket, url)? {
        if mode >= SslMode::Require {
            return Err(
                format!("PostgreSQL at {} has no TLS, which the URL's `sslmode` asks for", url.address()).into()
            );
        }
        return log_in(socket);
    }
    let error = match socket.start_tls(tls::client(url)?) {
        Ok(()) => match log_in(socket) {
            Err(error) if is_turned_away(&error) => error,
            result => return result,
        },
        Err(error) => error,
    };
    if mode == SslMode::Prefer { open().and_then(log_in).map_err(|_| error) } else { Err(error) }
}

/// It reads just one byte, so that nothing which came in the clear is taken for a part of the encrypted session.
fn offers_tls(socket: &mut Socket, url: &Url) -> Result<bool, BoxError> {
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write(&request)?;
    socket.read(&mut answer)?;
    match answer {
        [b'S'] => Ok(true),
        [b'N'] => Ok(false),
        _ => Err(Lost(format!("what answers at {} is not a PostgreSQL that takes connections", url.address())).into()),
    }
}

fn log_in(url: &Url, socket: Socket, replicates: bool) -> Result<Connection, BoxError> {
    let mut connection = Connection::new(socket);
    let mut parameters = vec![
        ("user", &*url.user),
        ("database", url.get("dbname").unwrap_or(&url.user)),
        ("application_name", url.get("application_name").unwrap_or("stream-dsl")),
        ("client_encoding", "UTF8"),
    ];
    parameters.extend(url.get("options").map(|options| ("options", options)));
    parameters.extend(replicates.then_some(("replication", "database")));
    frontend::startup_message(parameters, &mut connection.outgoing)?;
    authenticate(url, &mut connection)?;
    loop {
        match connection.answer()? {
            b'K' => connection.process = connection.body().u32()?,
            b'Z' => return Ok(connection),
            _ => {}
        }
    }
}

const ACCEPTED: u32 = 0;
const CLEAR_TEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const UNBOUND: &str =
    "the URL has `channel_binding=require`, and the server offers no SCRAM login that is bound to TLS";

fn authenticate(url: &Url, connection: &mut Connection) -> Result<(), BoxError> {
    let (method, data) = challenge(connection)?;
    if method != SASL && url.get("channel_binding") == Some("require") {
        return Err(UNBOUND.into());
    }
    if method == ACCEPTED {
        return Ok(());
    }
    let password = url.get("password").ok_or("PostgreSQL asks for a password; give one in the URL or in PGPASSWORD")?;
    match method {
        CLEAR_TEXT => frontend::password_message(password.as_bytes(), &mut connection.outgoing)?,
        MD5 => {
            let hash = md5_hash(url.user.as_bytes(), password.as_bytes(), data[..].try_into()?);
            frontend::password_message(hash.as_bytes(), &mut connection.outgoing)?;
        }
        SASL => scram(url, password, &data, connection)?,
        _ => return Err("PostgreSQL asks for a login that is not by password or certificate".into()),
    }
    if challenge(connection)?.0 == ACCEPTED { Ok(()) } else { Err("PostgreSQL has not accepted the login".into()) }
}

fn scram(url: &Url, password: &str, offered: &[u8], connection: &mut Connection) -> Result<(), BoxError> {
    let can_bind = offered.split(|&byte| byte == 0).any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
    let certificate =
        connection.socket.certificate().filter(|_| can_bind && url.get("channel_binding") != Some("disable"));
    let (mechanism, binding) = match certificate.and_then(tls::end_point) {
        Some(hash) => (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)),
        None if url.get("channel_binding") == Some("require") => return Err(UNBOUND.into()),
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password.as_bytes(), binding);
    frontend::sasl_initial_response(mechanism, scram.message(), &mut connection.outgoing)?;
    scram.update(&challenge(connection)?.1)?;
    frontend::sasl_response(scram.message(), &mut connection.outgoing)?;
    Ok(scram.finish(&challenge(connection)?.1)?)
}

fn challenge(connection: &mut Connection) -> Result<(u32, Vec<u8>), BoxError> {
    while connection.answer()? != b'R' {}
    let mut body = connection.body();
    Ok((body.u32()?, body.0.to_vec()))
}
