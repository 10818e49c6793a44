//! The thread that reads a table, over as many connections as it takes.

use stream_operators::{BoxError, Record};

use super::first_rows;
use super::origin::{check_slot, warn_of_unread_slots};
use super::outlet::Outlet;
use super::stream::Stream;
use crate::client::{Connection, Outage, may_pass};

struct Fetcher<T> {
    outlet: Outlet<T>,
    /// The server's process for the last replication connection.
    last_process: Option<u32>,
}

pub(super) fn fetch<T: Record>(outlet: Outlet<T>) {
    let (mut fetcher, mut outage) = (Fetcher { outlet, last_process: None }, Outage::default());
    let error = loop {
        let before = fetcher.outlet.sent.clone();
        let error = fetcher.read().unwrap_or_else(|error| error);
        let outlet = &mut fetcher.outlet;
        let was_caught_up = outlet.queue.set_caught_up(false);
        outlet.rewind();
        if was_caught_up || outlet.sent != before {
            outage = Outage::default();
        }
        if outlet.sent.is_temporary && !outlet.sent.is_fresh() && may_pass(&error) {
            break format!("{error}; only a job with `--checkpoint-dir` has a slot that outlasts its connection")
                .into();
        }
        if let Err(error) = outage.bear(error, &outlet.origin.server.patience) {
            break error;
        }
    };
    fetcher.outlet.queue.push(Err(error));
}

impl<T: Record> Fetcher<T> {
    /// Gives what has ended the stream, unless it fails before that.
    fn read(&mut self) -> Result<BoxError, BoxError> {
        let origin = &self.outlet.origin;
        let (mut connection, mut replication) = (origin.connect()?, origin.connect_for_replication()?);
        let table = origin.describe_again(&self.outlet.position, &mut connection)?;
        if self.last_process.is_none() {
            warn_of_unread_slots(&self.outlet.position.slot, &mut connection)?;
        }
        if !self.outlet.position.is_fresh() {
            self.take_over(&mut connection)?;
        }
        self.last_process = Some(replication.process);
        if !self.outlet.position.has_all_first_rows() {
            first_rows::read(&table, &mut self.outlet, &mut connection, &mut replication)?;
        }
        Ok(Stream::start(&mut self.outlet, connection, replication)?.follow())
    }

    /// Frees the slot from an earlier run that is frozen, or from our own broken connection. Any other reader is a
    /// later run, and keeps it.
    fn take_over(&self, connection: &mut Connection) -> Result<(), BoxError> {
        const END: &str =
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND usename = current_user";
        let reader = check_slot(&self.outlet.position, connection)?;
        match reader.filter(|&reader| self.last_process.is_none_or(|own| own == reader)) {
            Some(reader) => connection.query(END, &[&reader.to_string()]).map(drop),
            None => Ok(()),
        }
    }
}
