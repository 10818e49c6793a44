//! One job in several processes. Each pair has two connections: one for timely, and one between supervisors.

mod connect;
mod data_link;
mod door;
mod fingerprint;
mod handshake;
mod hosts;
mod peers;
mod unread;
mod watch;
mod wire;

pub use hosts::Cluster;
pub(crate) use peers::Peers;
pub(crate) use watch::Listener;
