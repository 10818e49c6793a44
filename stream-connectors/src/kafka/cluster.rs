//! How to reach the brokers, and how to say what went wrong without giving a secret away.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use stream_operators::{BoxError, Millis};

use super::client::Client;
use super::reports::Reports;

/// A property is secret if its name contains one of these.
const SECRET_NAMES: [&str; 8] =
    ["password", "passphrase", "secret", "token", "jaas", "key.pem", "oauthbearer.config", "user.info"];

/// Properties that the guarantees rest on, and what to use in their place.
const RESERVED: [(&str, &str); 3] = [
    ("enable.auto.commit", "offsets go to the source's `.group(..)` when a checkpoint is complete"),
    ("enable.partition.eof", "use the source's `.end_at(..)`"),
    ("transactional.id", "use the sink's `.exactly_once(..)`"),
];

/// The login mechanisms that librdkafka is built without, or that would need a way to get tokens.
const UNSUPPORTED_LOGINS: [&str; 2] = ["OAUTHBEARER", "GSSAPI"];

/// The address of a Kafka cluster, with the settings for talking to it.
///
/// Where there are no settings, the address alone will do: `kafka("localhost:9092", ["orders"])`.
#[derive(Clone)]
#[must_use]
pub struct KafkaCluster {
    brokers: String,
    properties: BTreeMap<String, String>,
    timeout: Duration,
}

impl KafkaCluster {
    /// The cluster of these brokers: one `host:port`, or several with commas between them.
    pub fn new(brokers: impl Into<String>) -> Self {
        Self { brokers: brokers.into(), properties: BTreeMap::new(), timeout: Duration::from_secs(30) }
    }

    /// Sets a property of librdkafka, whose own log goes to the `log` crate. No value appears in a plan or a
    /// checkpoint, and no secret in an error.
    ///
    /// `enable.auto.commit`, `enable.partition.eof` and `transactional.id` are refused, since the guarantees rest on
    /// them. These are the main defaults that differ from librdkafka's:
    ///
    /// | Property | Value | Why |
    /// |---|---|---|
    /// | `auto.offset.reset` | `error` | Lost messages fail the job |
    /// | `check.crcs` | `true` | A damaged message fails the job |
    /// | `queued.max.messages.kbytes` | 4096 | It counts for each partition |
    /// | `fetch.wait.max.ms`, `fetch.queue.backoff.ms` | 100, 10 | So small a queue must be refilled soon |
    /// | `session.timeout.ms` | 6000 | No group is joined, so it only limits the wait for a commit |
    /// | `queue.buffering.max.kbytes` | 65536 | It limits the memory of unsent messages |
    /// | `partitioner` | `murmur2_random` | A key goes where Java's clients put it |
    /// | `enable.idempotence` | `true`, unless `acks` is 0 or 1 | Retries keep the order and repeat nothing |
    /// | `transaction.timeout.ms` | `timeout`, from 1 to 15 minutes | Brokers allow no more by default |
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::KafkaCluster;
    /// let cluster = KafkaCluster::new("kafka-1:9093,kafka-2:9093")
    ///     .set("security.protocol", "SASL_SSL")
    ///     .set("sasl.mechanism", "SCRAM-SHA-256")
    ///     .set("sasl.username", "billing")
    ///     .set("sasl.password", "swordfish")
    ///     .timeout(Millis::seconds(10));
    /// assert!(!format!("{cluster:?}").contains("swordfish"));
    /// ```
    pub fn set(mut self, property: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(property.into(), value.into());
        self
    }

    /// How long the cluster may be out of reach before the job fails: 30 seconds unless set, from 1 second to 1 day.
    /// The failure may come up to 15 s later, and a stop during an outage waits for it. See the example of
    /// [`set`](Self::set).
    pub fn timeout(mut self, timeout: impl Into<Millis>) -> Self {
        self.timeout = timeout.into().clamp(Millis::seconds(1), Millis::days(1)).into();
        self
    }

    pub(super) fn patience(&self) -> Duration {
        self.timeout
    }

    pub(super) fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The property that librdkafka knows by these two names.
    pub(super) fn either_property(&self, name: &str, alias: &str) -> Option<&str> {
        self.property(name).or(self.property(alias))
    }

    /// The user's properties on top of `defaults`.
    pub(super) fn config(&self, defaults: &[(&str, &str)]) -> Result<ClientConfig, BoxError> {
        if self.brokers.trim().is_empty() {
            return Err("the list of Kafka brokers is empty; write them as `host:port,host:port`".into());
        }
        if let Some((name, instead)) = RESERVED.iter().find(|(name, _)| self.properties.contains_key(*name)) {
            return Err(format!("the Kafka property `{name}` cannot be set: {instead}").into());
        }
        let login = self.either_property("sasl.mechanism", "sasl.mechanisms").unwrap_or_default();
        if let Some(login) = UNSUPPORTED_LOGINS.iter().find(|name| name.eq_ignore_ascii_case(login)) {
            return Err(format!(
                "the Kafka login mechanism {login} is not supported; set `sasl.mechanism` to PLAIN, SCRAM-SHA-256 or \
                 SCRAM-SHA-512, or log in with a TLS certificate"
            )
            .into());
        }
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "stream-dsl");
        config.set("allow.auto.create.topics", "false");
        // librdkafka's 10 s between tries would use up much of the timeout after a broker is back.
        if self.property("reconnect.backoff.ms").is_none() {
            config.set("reconnect.backoff.max.ms", "1000");
        }
        config.extend(defaults.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        config.extend(self.properties.clone());
        // No group is ever joined, so its protocol changes nothing, but the new one rules out other properties.
        config.remove("group.protocol").remove("group.remote.assignor");
        Ok(config)
    }

    /// Makes a consumer or a producer. It connects in the background.
    pub(super) fn client<C>(&self, config: &ClientConfig) -> Result<Client<C>, BoxError>
    where
        C: FromClientConfigAndContext<Reports> + Send + Sync + 'static,
    {
        config.create_with_context(Reports::default()).map(Client::new).map_err(|error| {
            let reason = match error {
                // Its own text would show the value.
                KafkaError::ClientConfig(_, reason, name, _) => format!("the property `{name}` is refused: {reason}"),
                other => other.to_string(),
            };
            let lacks_tls = !cfg!(feature = "kafka-tls") && (reason.contains("SSL") || reason.contains("SCRAM"));
            let help = if lacks_tls { "; TLS and SCRAM need the cargo feature `kafka-tls`" } else { "" };
            self.error(format_args!("{reason}{help}"))
        })
    }

    /// An error that names this cluster and none of its secrets.
    pub(super) fn error(&self, what: impl Display) -> BoxError {
        let secrets = self.properties.iter().filter(|(name, value)| is_secret(name) && !value.is_empty());
        let what = secrets.fold(what.to_string(), |text, (_, secret)| text.replace(secret, "[secret]"));
        format!("Kafka at {}: {what}", self.brokers).into()
    }
}

fn is_secret(property: &str) -> bool {
    let property = property.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| property.contains(part))
}

/// Shows the names of the properties, and none of their values.
impl fmt::Debug for KafkaCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaCluster")
            .field("brokers", &self.brokers)
            .field("properties", &self.properties.keys())
            .field("timeout", &self.timeout)
            .finish()
    }
}

impl<S: AsRef<str>> From<S> for KafkaCluster {
    fn from(brokers: S) -> Self {
        Self::new(brokers.as_ref())
    }
}
