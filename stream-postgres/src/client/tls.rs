//! The TLS settings of a URL.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection};
use sha2::{Digest, Sha256, Sha384, Sha512};
use stream_operators::BoxError;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::url::{SslMode, Url};
use super::verifier::Verifier;

pub(super) fn client(url: &Url) -> Result<ClientConnection, BoxError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let checks_name = url.ssl_mode == SslMode::VerifyFull;
    let verifier = Verifier { roots: roots(url)?, checks_name, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match file(url, "sslcert", "postgresql.crt") {
        Some(path) => {
            let key = file(url, "sslkey", "postgresql.key").ok_or("`sslcert` needs an `sslkey`")?;
            let key = PrivateKeyDer::from_pem_file(&key)
                .map_err(|error| format!("cannot read the `sslkey` {}: {error}", key.display()))?;
            builder.with_client_auth_cert(certificates("sslcert", path)?, key)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(ClientConnection::new(Arc::new(config), ServerName::try_from(url.host.clone())?)?)
}

/// The file that a parameter names, or else libpq's default if that exists.
fn file(url: &Url, parameter: &str, default: &str) -> Option<PathBuf> {
    let in_home = || Some(std::env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists());
    url.get(parameter).map(PathBuf::from).or_else(in_home)
}

/// As in libpq, a server is checked against the roots whenever there are some, whatever the mode.
fn roots(url: &Url) -> Result<Option<Vec<CertificateDer<'static>>>, BoxError> {
    if url.get("sslrootcert") == Some("system") {
        return Ok(Some(rustls_native_certs::load_native_certs().certs));
    }
    match file(url, "sslrootcert", "root.crt") {
        Some(path) => certificates("sslrootcert", path).map(Some),
        None if url.ssl_mode < SslMode::VerifyCa => Ok(None),
        None => Err("there is no certificate to verify the server with; add `sslrootcert=FILE` to the URL, or \
                     `sslrootcert=system` for the system's authorities"
            .into()),
    }
}

fn certificates(parameter: &str, path: PathBuf) -> Result<Vec<CertificateDer<'static>>, BoxError> {
    match CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => {
            Err(format!("the `{parameter}` {} has no PEM certificate", path.display()).into())
        }
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read the `{parameter}` {}: {error}", path.display()).into()),
    }
}

/// What binds a SCRAM login to this certificate (RFC 5929): its hash, by the function of its own signature.
pub(super) fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    Some(match &*Certificate::from_der(certificate).ok()?.signature_algorithm.oid.to_string() {
        "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" => Sha256::digest(certificate).to_vec(),
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => Sha384::digest(certificate).to_vec(),
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => Sha512::digest(certificate).to_vec(),
        _ => return None,
    })
}
