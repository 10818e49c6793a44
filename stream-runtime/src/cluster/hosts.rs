//! Who the processes of a cluster are.

use std::net::ToSocketAddrs;

use stream_operators::Millis;

use crate::JobError;

const SECRET_VARIABLE: &str = "STREAM_DSL_SECRET";

/// The processes that run a job together, and which of them this one is. All must be the same binary.
///
/// `--hosts` and `--process` make one. Here, two jobs in one program stand for two processes:
///
/// ```
/// use stream_dsl::Cluster;
/// use stream_dsl::prelude::*;
///
/// # let ports = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
/// # let hosts = ports.map(|port| port.local_addr().unwrap().to_string());
/// let numbers = Collected::new();
/// let job = stream_job! { source(sequence(1..=100u32)) |> rebalance() |> collect_into(&numbers) }.parallelism(2);
/// // `hosts` is a list such as ["127.0.0.1:7001", "127.0.0.1:7002"].
/// let second = job.clone().cluster(Cluster::new(&hosts, 1)).spawn()?;
/// job.cluster(Cluster::new(&hosts, 0)).execute()?;
/// second.wait()?;
/// assert_eq!(numbers.take().len(), 100);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
pub struct Cluster {
    pub(super) hosts: Vec<String>,
    pub(super) process: usize,
    pub(super) connect_timeout: Millis,
    pub(super) secret: Vec<u8>,
}

impl Cluster {
    /// This process listens on `hosts[process]`. Each is `host:port`, and every process must give the same list.
    ///
    /// The secret that they share is read from the environment variable `STREAM_DSL_SECRET`.
    pub fn new(hosts: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        Self {
            hosts: hosts.into_iter().map(Into::into).collect(),
            process,
            connect_timeout: Millis::seconds(60),
            secret: std::env::var_os(SECRET_VARIABLE).unwrap_or_default().into_encoded_bytes(),
        }
    }

    /// How long to wait for the other processes. The default is 60 seconds.
    #[must_use]
    pub fn connect_timeout(self, timeout: impl Into<Millis>) -> Self {
        Self { connect_timeout: timeout.into(), ..self }
    }

    /// Sets the secret, in place of the one in the environment.
    #[must_use]
    pub fn secret(self, secret: impl Into<Vec<u8>>) -> Self {
        Self { secret: secret.into(), ..self }
    }

    #[doc(hidden)]
    pub fn process(&self) -> usize {
        self.process
    }

    #[doc(hidden)]
    pub fn processes(&self) -> usize {
        self.hosts.len()
    }

    pub(crate) fn name_of(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts[process])
    }

    pub(crate) fn check(&self) -> Result<(), JobError> {
        let refuse = |text| Err(JobError::setup(text));
        if self.process >= self.hosts.len() {
            let (process, count) = (self.process, self.hosts.len());
            return refuse(format!("there is no process {process} among {count} hosts; they are numbered from 0"));
        }
        for (index, host) in self.hosts.iter().enumerate() {
            if !host
                .rsplit_once(':')
                .is_some_and(|(name, port)| !name.is_empty() && port.parse::<u16>().is_ok_and(|it| it > 0))
            {
                return refuse(format!("the host {host:?} is not a name or address with a port; write `host:port`"));
            }
            if self.hosts[..index].contains(host) {
                return refuse(format!("the host {host} is listed twice; give each process a port of its own"));
            }
            let is_loopback =
                || host.to_socket_addrs().is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()));
            if self.secret.is_empty() && !is_loopback() {
                return refuse(format!(
                    "{host} is not a loopback address, so the processes need a secret; \
                     set {SECRET_VARIABLE} to the same long random text on every host"
                ));
            }
        }
        Ok(())
    }
}

/// Leaves the secret out.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster").field("hosts", &self.hosts).field("process", &self.process).finish_non_exhaustive()
    }
}
