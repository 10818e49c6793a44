//! What went wrong with a request. The text of an answer is never shown: stores echo tokens and signatures there.

use std::error::Error;
use std::io::{self, ErrorKind};

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&cause| cause.source())
}

fn cause<E: Error + 'static>(error: &object_store::Error) -> Option<&E> {
    causes(error).find_map(<dyn Error>::downcast_ref)
}

pub(super) fn first_cause(error: &object_store::Error) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub(super) fn status(error: &object_store::Error) -> Option<u16> {
    Some(cause::<RetryError>(error)?.status()?.as_u16())
}

/// Such as `NoSuchBucket`.
fn code(error: &object_store::Error) -> Option<&str> {
    let (code, _) = cause::<RetryError>(error)?.body()?.split_once("<Code>")?.1.split_once("</Code>")?;
    Some(code).filter(|code| code.len() <= 60 && code.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// Whether another try may go better.
pub(super) fn is_passing(error: &object_store::Error) -> bool {
    match status(error) {
        // 409 is the answer to conditional puts that meet.
        Some(408 | 409 | 429 | 500 | 502..) => true,
        Some(_) => code(error) == Some("RequestTimeout"),
        None => cause::<HttpError>(error).is_some_and(|error| error.kind() != HttpErrorKind::InvalidRequest),
    }
}

/// What `server` did, with no advice.
pub(super) fn describe(error: &object_store::Error, server: &str) -> String {
    if let Some(status) = status(error) {
        let code = code(error).map(|code| format!(" ({code})"));
        return format!("{server} answered {status}{}", code.unwrap_or_default());
    }
    match cause::<HttpError>(error).map(HttpError::kind) {
        Some(HttpErrorKind::Timeout) => format!("{server} did not answer in time"),
        Some(HttpErrorKind::Decode) | None if cause::<RetryError>(error).is_none() => {
            format!("{server} gave an answer that broke off or cannot be read")
        }
        Some(_) => format!("cannot reach {server}: {}", first_cause(error)),
        None => format!("{server} points to another address"),
    }
}

/// The error of a request to this bucket at this endpoint, with a way out.
pub(super) fn explain(error: &object_store::Error, bucket: &str, endpoint: &str) -> io::Error {
    use ErrorKind::{NotFound, Other, PermissionDenied};
    let (kind, way_out) = match (status(error), code(error)) {
        // Not `NotFound`, which callers take for a missing file.
        (_, Some("NoSuchBucket")) => (Other, format!("there is no bucket `{bucket}`; create it, or name another")),
        (Some(404), _) if matches!(error, object_store::Error::NotFound { .. }) => {
            return io::Error::new(NotFound, "there is no such object");
        }
        (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch")) => {
            (PermissionDenied, "the credentials are wrong; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into())
        }
        (_, Some("ExpiredToken" | "InvalidToken" | "InvalidTokenId")) => {
            (PermissionDenied, "the session token is wrong or has expired; check AWS_SESSION_TOKEN".into())
        }
        (_, Some("InvalidBucketName")) => {
            (Other, format!("`{bucket}` is no name for a bucket; check its spelling and case"))
        }
        (_, Some("RequestTimeTooSkewed")) => (Other, "set this machine's clock".into()),
        (_, Some("AuthorizationHeaderMalformed")) => (Other, "set AWS_REGION to the bucket's region".into()),
        (Some(401 | 403), _) => (
            PermissionDenied,
            format!("check the credentials, and that they may list, get, put and delete objects in `{bucket}`"),
        ),
        (Some(429 | 500 | 502..), _) => (Other, "the store is failing or overloaded; try again later".into()),
        (None, _) if cause::<HttpError>(error).is_some_and(|error| error.kind() == HttpErrorKind::Timeout) => {
            (ErrorKind::TimedOut, "check AWS_ENDPOINT_URL and the network, or raise AWS_TIMEOUT".into())
        }
        (None, _) if first_cause(error).contains("certificate") => {
            (Other, "check AWS_ENDPOINT_URL, or name the certificates to trust in SSL_CERT_FILE".into())
        }
        (None, _) if first_cause(error).contains("InvalidContentType") => {
            (Other, "if the store has no TLS, write http:// in AWS_ENDPOINT_URL, and set AWS_ALLOW_HTTP=true".into())
        }
        _ => (Other, "check AWS_ENDPOINT_URL and AWS_REGION".into()),
    };
    io::Error::new(kind, format!("{}; {way_out}", describe(error, endpoint)))
}
