//! Who the processes of a cluster are.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use stream_operators::Millis;

use crate::JobError;

const SECRET_VARIABLE: &str = "STREAM_DSL_SECRET";
/// Whoever records a handshake can try secrets against it at leisure.
const SHORTEST_SECRET: usize = 32;

/// The processes that run a job together, and which of them this one is. All must be the same binary.
///
/// Subtask *i* of a stage runs in process *i* modulo their number.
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
    listen: Option<String>,
}

impl Cluster {
    /// This process listens on `hosts[process]`. Each is `host:port`, and every process must give the same list.
    ///
    /// The secret that they share is read from the environment variable `STREAM_DSL_SECRET`. With it, all their
    /// traffic is encrypted. Only processes on loopback can do without one.
    pub fn new(hosts: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        Self {
            hosts: hosts.into_iter().map(Into::into).collect(),
            process,
            connect_timeout: Millis::seconds(60),
            secret: std::env::var_os(SECRET_VARIABLE).unwrap_or_default().into_encoded_bytes(),
            listen: None,
        }
    }

    /// How long to wait for the other processes. The default is 60 seconds.
    #[must_use]
    pub fn connect_timeout(self, timeout: impl Into<Millis>) -> Self {
        Self { connect_timeout: timeout.into(), ..self }
    }

    /// Listens at this `host:port`, such as `0.0.0.0:7000`, and not at this process's entry in the list of hosts. The
    /// others still call that entry.
    ///
    /// Without this, a host whose own name resolves to loopback, as on Debian, listens on all addresses.
    #[must_use]
    pub fn listen(self, address: impl Into<String>) -> Self {
        Self { listen: Some(address.into()), ..self }
    }

    /// Sets the secret, in place of the one in the environment. It must have at least 32 characters, and should be
    /// random, since whoever records a handshake can test guesses against it.
    ///
    /// The protocol is `Noise_NNpsk0_25519_AESGCM_BLAKE2s`. Recorded traffic stays unreadable even if the secret leaks
    /// later. A byte that is changed, repeated or lost on the way fails the job, and never reaches a result. A caller
    /// without the secret gets no answer, so a process with the wrong one warns and tries again until its timeout.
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
        let characters = str::from_utf8(&self.secret).map_or(self.secret.len(), |text| text.chars().count());
        if (1..SHORTEST_SECRET).contains(&characters) {
            return refuse(format!(
                "the cluster's secret has fewer than {SHORTEST_SECRET} characters, so it could be guessed; set \
                 {SECRET_VARIABLE} on every host to one text from `openssl rand -hex 32`"
            ));
        }
        for (index, host) in self.hosts.iter().enumerate() {
            if self.hosts[..index].contains(host) {
                return refuse(format!("the host {host} is listed twice; give each process a port of its own"));
            }
        }
        for host in self.hosts.iter().chain(&self.listen) {
            if name_in(host).is_none() {
                return refuse(format!("the host {host:?} is not a name or address with a port; write `host:port`"));
            }
            if self.secret.is_empty() && !is_loopback(host) {
                return refuse(format!(
                    "{host} is not a loopback address, so the processes need a secret; \
                     set {SECRET_VARIABLE} to the same long random text on every host"
                ));
            }
        }
        Ok(())
    }

    /// Where this process is to listen, as the user wrote it.
    pub(super) fn own_host(&self) -> &str {
        self.listen.as_ref().unwrap_or(&self.hosts[self.process])
    }

    pub(super) fn own_addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let mut addresses = Vec::from_iter(self.own_host().to_socket_addrs()?);
        let is_host_name = name_in(self.own_host())
            .is_some_and(|name| name != "localhost" && name.trim_matches(['[', ']']).parse::<IpAddr>().is_err());
        // Debian gives a machine's own name the address 127.0.1.1, where no other machine could reach it.
        if self.listen.is_none()
            && !self.secret.is_empty()
            && is_host_name
            && addresses.iter().all(|address| address.ip().is_loopback())
            && !self.hosts.iter().all(|host| is_loopback(host))
        {
            for address in &mut addresses {
                address.set_ip(if address.is_ipv4() {
                    Ipv4Addr::UNSPECIFIED.into()
                } else {
                    Ipv6Addr::UNSPECIFIED.into()
                });
            }
        }
        Ok(addresses)
    }
}

/// The first half of `host:port`, if it is that.
fn name_in(host: &str) -> Option<&str> {
    let (name, port) = host.rsplit_once(':')?;
    Some(name).filter(|name| !name.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0))
}

fn is_loopback(host: &str) -> bool {
    host.to_socket_addrs().is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
}

/// Leaves the secret out.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster").field("hosts", &self.hosts).field("process", &self.process).finish_non_exhaustive()
    }
}
