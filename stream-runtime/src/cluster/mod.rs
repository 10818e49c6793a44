//! One job in several processes. Each pair has two connections: one for timely, and one between supervisors.

mod connect;
mod handshake;
mod hosts;
mod peers;

pub use hosts::Cluster;
pub(crate) use peers::{Listener, Peers};
