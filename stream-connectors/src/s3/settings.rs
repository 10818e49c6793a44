//! The `AWS_*` variables, and the credentials that they lead to.

use std::io;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::ClientConfigKey;

use super::driver::{Patience, with_retries};
use super::failure::{describe, first_cause};

const GIVE_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (profiles in ~/.aws are not read)";

/// It has no `Debug`, since the builder's shows the secrets.
pub(super) struct Settings(AmazonS3Builder);

impl Settings {
    /// An empty variable counts as one that is not set.
    pub(super) fn from_environment() -> io::Result<Self> {
        let mut builder = AmazonS3Builder::new().with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        for (name, value) in std::env::vars_os() {
            let Some(name) = name.to_str().filter(|name| name.starts_with("AWS_") && !value.is_empty()) else {
                continue;
            };
            let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
            let may_have_lines = key == Key::Client(ClientConfigKey::ProxyCaCertificate);
            let Some(value) = value.to_str().filter(|it| may_have_lines || !it.contains(char::is_control)) else {
                return Err(io::Error::other(format!("{name} has a line break or a byte that is no text; remove it")));
            };
            builder = builder.with_config(key, value);
        }
        Ok(Self(builder))
    }

    fn get(&self, key: Key) -> Option<String> {
        self.0.get_config_value(&key)
    }

    fn is_on(&self, key: Key) -> bool {
        self.get(key).is_some_and(|value| ["1", "true", "on", "yes", "y"].contains(&&*value.to_ascii_lowercase()))
    }

    /// What messages call the store.
    pub(super) fn endpoint(&self) -> io::Result<String> {
        let Some(endpoint) = self.get(Key::S3Endpoint).or_else(|| self.get(Key::Endpoint)) else {
            return Ok(format!("Amazon S3 in {}", self.get(Key::Region).as_deref().unwrap_or("us-east-1")));
        };
        let (scheme, rest) = endpoint.split_once("://").unwrap_or_default();
        if !["http", "https"].contains(&scheme) || rest.is_empty() || rest.contains(['@', '?', '#', ' ']) {
            return Err(io::Error::other("AWS_ENDPOINT_URL must be like https://host:9000, with no login in it"));
        }
        if scheme == "http" && !self.is_on(Key::Client(ClientConfigKey::AllowHttp)) {
            return Err(io::Error::other(format!(
                "{endpoint} is not encrypted; use https, or set AWS_ALLOW_HTTP=true"
            )));
        }
        Ok(endpoint)
    }

    /// Makes the client, and fetches its first credentials, so that their lack has an error of its own.
    pub(super) async fn connect(self, bucket: String) -> io::Result<AmazonS3> {
        let has = |key| self.get(key).is_some();
        if has(Key::AccessKeyId) != has(Key::SecretAccessKey) {
            return Err(io::Error::other(format!("half of the credentials for S3 is missing; {GIVE_KEYS}")));
        }
        let needs_none = has(Key::AccessKeyId) || self.is_on(Key::SkipSignature);
        let has_role = has(Key::WebIdentityTokenFile) && has(Key::RoleArn)
            || has(Key::ContainerCredentialsRelativeUri)
            || has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile);
        // Not every store has bulk deletes.
        let store = self.0.with_bucket_name(bucket).with_disable_bulk_delete(true).build();
        let way_out = "check the AWS_* variables, where a time such as AWS_TIMEOUT=30s needs its unit, and that the \
                       system has CA certificates";
        let unusable = |error| format!("cannot set up the client for S3: {}; {way_out}", first_cause(&error));
        let store = store.map_err(|error| io::Error::other(unusable(error)))?;
        if needs_none {
            return Ok(store);
        }
        let outcome = if has_role {
            let problem = fetch_credentials(&store, "the role's service", 6, Duration::from_secs(30)).await;
            problem.map_err(|it| format!("{it}; check the role and its token file, or {GIVE_KEYS}"))
        } else if std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|it| it.eq_ignore_ascii_case("true")) {
            Err(format!("AWS_EC2_METADATA_DISABLED rules out an instance's role; {GIVE_KEYS}"))
        } else {
            // On EC2 it answers at once. Elsewhere the user has forgotten the keys, and should hear so soon.
            let problem = fetch_credentials(&store, "EC2's metadata service", 3, Duration::from_secs(3)).await;
            problem.map_err(|it| format!("{it}; {GIVE_KEYS}"))
        };
        outcome.map(|()| store).map_err(|it| io::Error::other(format!("there are no credentials for S3: {it}")))
    }
}

async fn fetch_credentials(store: &AmazonS3, service: &str, tries: u32, time: Duration) -> Result<(), String> {
    let fetch = with_retries(Patience { tries, time }, || store.credentials().get_credential());
    match tokio::time::timeout(time, fetch).await {
        Ok(outcome) => outcome.map(drop).map_err(|error| describe(&error, service)),
        Err(_) => Err(format!("{service} did not answer in time")),
    }
}
