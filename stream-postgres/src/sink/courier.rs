//! Writes each parcel once.
//!
//! - A parcel's rows and its number in the job's marker are committed together, under a lock. So after any failure,
//!   even a lost answer to COMMIT, the marker says whether to write it again.
//! - A run writes only while the marker has its number.

use stream_operators::{BoxError, Rejected, StateMismatch};

use super::insert::Insert;
use super::markers::{Mark, Marker, Refused};
use super::parcel::Parcel;
use crate::client::{Connection, Outage, Refusal, Server, may_pass};
use crate::table::Table;

/// One run's right to write.
#[derive(Clone)]
pub(super) struct Claim {
    pub marker: Marker,
    pub run: i64,
    pub last_parcel: i64,
}

pub(super) struct Courier {
    pub server: Server,
    pub claim: Claim,
    pub keeps_rejects: bool,
    pub connection: Option<Connection>,
}

impl Claim {
    /// Fences all earlier runs of the job. `parcels` are those of a checkpoint.
    pub fn take(parcels: &[Parcel], table: &Table, connection: &mut Connection) -> Result<Self, BoxError> {
        let marker = Marker::beside(table, parcels.first().ok_or("the checkpoint has nothing of the sink")?.job);
        marker.create_table(connection)?;
        marker.end_stale_session(connection)?;
        let mark = marker.lock(connection)?;
        check_mark(mark.as_ref(), parcels, table)?;
        let mut mark = mark.unwrap_or_default();
        mark.run += 1;
        marker.write(&mark, &table.name, connection)?;
        connection.commit()?;
        let last_parcel = parcels.iter().map(|parcel| parcel.number).fold(mark.parcel, i64::max);
        Ok(Self { marker, run: mark.run, last_parcel })
    }
}

/// Whether the table is where a checkpoint with these parcels has left it.
pub(super) fn check_mark(mark: Option<&Mark>, parcels: &[Parcel], table: &Table) -> Result<(), BoxError> {
    let (Some(first), Some(last)) = (parcels.first(), parcels.last()) else { return Ok(()) };
    let (written, table) = (mark.map_or(0, |mark| mark.parcel), table.sql());
    let problem = if written < first.number - i64::from(!first.is_empty()) {
        format!(
            "the database lacks the job's note of what it has written to {table}, or has an older one; it may be \
             another database, or restored from a backup, or `stream_dsl_commits` was changed. Give the job its own database"
        )
    } else if written > last.number && last.target.keys.is_empty() {
        format!(
            "the job has appended rows to {table} since this checkpoint, and would append them again; go on from the \
             latest checkpoint. To go back, delete those rows and drop the sink's state"
        )
    } else {
        return Ok(());
    };
    Err(StateMismatch::new(problem).into())
}

impl Courier {
    /// Gives the rows that the server has refused, also if the parcel had been written before.
    pub fn deliver(&mut self, parcel: &Parcel) -> Result<Vec<Rejected>, BoxError> {
        if parcel.is_empty() {
            return Ok(Vec::new());
        }
        let mut outage = Outage::default();
        let refused = loop {
            match self.try_once(parcel) {
                Ok(refused) => break refused,
                Err(error) => outage.bear(error, &self.server.patience)?,
            }
        };
        let rows = if refused.is_empty() { Vec::new() } else { parcel.rows()? };
        let own = refused.iter().filter(|refused| refused.parcel == parcel.number);
        own.filter_map(|refused| Some(parcel.rejected(rows.get(refused.row)?, &refused.reason))).collect()
    }

    /// A failure drops the connection, and with it the transaction.
    fn try_once(&mut self, parcel: &Parcel) -> Result<Vec<Refused>, BoxError> {
        let mut connection = match self.connection.take() {
            // The server may have closed one that was idle, which is not worth a warning.
            Some(mut connection) => match connection.run("") {
                Err(error) if may_pass(&error) => self.reconnect()?,
                answer => answer.map(|_| connection)?,
            },
            None => self.reconnect()?,
        };
        let Claim { marker, .. } = &self.claim;
        let mark = marker.lock(&mut connection)?;
        let mut mark = self.own(mark)?;
        if mark.parcel < parcel.number {
            let table = Table::find(&parcel.target.table, &mut connection)?;
            check_mark(Some(&mark), std::slice::from_ref(parcel), &table)?;
            mark.refused.retain(|refused| refused.parcel >= parcel.first_in_checkpoint);
            mark.refused.extend(self.insert(parcel, &table, &mut connection)?);
            mark.parcel = parcel.number;
            marker.write(&mark, &table.name, &mut connection)?;
        }
        connection.commit()?;
        self.connection = Some(connection);
        Ok(mark.refused)
    }

    fn reconnect(&self) -> Result<Connection, BoxError> {
        let mut connection = self.server.connect()?;
        // First, so that a run which is fenced leaves its successor's session alone.
        self.own(self.claim.marker.read(&mut connection)?)?;
        self.claim.marker.end_stale_session(&mut connection)?;
        Ok(connection)
    }

    fn own(&self, mark: Option<Mark>) -> Result<Mark, BoxError> {
        match mark {
            Some(mark) if mark.run == self.claim.run => Ok(mark),
            Some(mark) if mark.run > self.claim.run => Err("a newer run of this job has taken over the table".into()),
            _ => Err(
                "the job's row in `stream_dsl_commits` was deleted or set back, so it cannot tell what it has written"
                    .into(),
            ),
        }
    }

    fn insert(&self, parcel: &Parcel, table: &Table, connection: &mut Connection) -> Result<Vec<Refused>, BoxError> {
        let insert = Insert { table, target: &parcel.target };
        connection.run("SAVEPOINT parcel")?;
        let written = insert.check_types().and_then(|()| insert.all(parcel, connection));
        let Err(error) = written else {
            // Only now does the transaction hold a lock that keeps the columns as they are.
            let table = &Table::find(&parcel.target.table, connection)?;
            return Insert { table, ..insert }.check_types().map(|()| Vec::new());
        };
        if !error.downcast_ref().is_some_and(Refusal::blames_row) {
            return Err(error);
        }
        connection.run("ROLLBACK TO parcel")?;
        let refused = insert.what_fits(parcel, if self.keeps_rejects { usize::MAX } else { 1 }, connection)?;
        let Some(first) = refused.first().filter(|_| !self.keeps_rejects) else { return Ok(refused) };
        Err(StateMismatch::new(format!(
            "{} has refused the row {}. {}. Change the table so that it takes the row, or set such rows aside with \
             `.rejects_to(TAG)`; a job with checkpoints then goes on and has lost nothing",
            table.sql(),
            parcel.rejected(parcel.rows()?[first.row], "")?.text,
            first.reason
        ))
        .into())
    }
}
