//! The table in which each job notes its last parcel, in the same transaction as that parcel's rows.

use serde::{Deserialize, Serialize};
use stream_operators::BoxError;

use crate::client::{Connection, code_of, quoted};
use crate::table::Table;

const NAME: &str = "stream_dsl_commits";

/// One job's row.
#[derive(Clone)]
pub(super) struct Marker {
    /// The table of markers, as a statement has it.
    table: String,
    pub job: i64,
}

#[derive(Default)]
pub(super) struct Mark {
    /// Each start counts it up, which fences the earlier ones.
    pub run: i64,
    pub parcel: i64,
    /// The rows that the latest checkpoint's parcels have lost, since a crash may lose them from the side output too.
    pub refused: Vec<Refused>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refused {
    pub parcel: i64,
    pub row: usize,
    pub reason: String,
}

impl Marker {
    pub fn beside(target: &Table, job: i64) -> Self {
        Self { table: format!("{}.{NAME}", quoted(&target.schema)), job }
    }

    fn definition(&self) -> String {
        format!(
            "CREATE TABLE {} (job bigint PRIMARY KEY, target text NOT NULL, run bigint NOT NULL, parcel bigint NOT NULL, \
             refused text NOT NULL, written_at timestamptz NOT NULL)",
            self.table
        )
    }

    fn has_table(&self, connection: &mut Connection) -> Result<bool, BoxError> {
        Ok(connection.query("SELECT to_regclass($1) IS NOT NULL", &[&self.table])?.iter().any(|row| row.is(0)))
    }

    pub fn check_rights(&self, target: &Table, connection: &mut Connection) -> Result<(), BoxError> {
        const RIGHTS: &str = "SELECT coalesce(bool_and(has_table_privilege(to_regclass($1), it)), \
                              has_schema_privilege($2, 'CREATE')) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) it";
        if connection.query(RIGHTS, &[&self.table, &target.schema])?.iter().all(|row| row.is(0)) {
            return Ok(());
        }
        Err(format!(
            "the sink notes what it has written in the table {}, which this user may not create or change; have it \
             made with `{}`, and grant the user SELECT, INSERT, UPDATE and DELETE on it",
            self.table,
            self.definition()
        )
        .into())
    }

    pub fn create_table(&self, connection: &mut Connection) -> Result<(), BoxError> {
        if self.has_table(connection)? {
            return Ok(());
        }
        match connection.run(&self.definition()) {
            // Another job was quicker.
            Err(error) if code_of(&error).is_some() && self.has_table(connection)? => Ok(()),
            result => result.map(drop),
        }
    }

    pub fn read(&self, connection: &mut Connection) -> Result<Option<Mark>, BoxError> {
        if !self.has_table(connection)? {
            return Ok(None);
        }
        let statement = format!("SELECT run, parcel, refused FROM {} WHERE job = $1", self.table);
        let Some(row) = connection.query(&statement, &[&self.job.to_string()])?.pop() else { return Ok(None) };
        Ok(Some(Mark { run: row.parse(0)?, parcel: row.parse(1)?, refused: serde_json::from_str(row.text(2))? }))
    }

    /// Begins a transaction, once no other of this job is under way, and reads the marker.
    pub fn lock(&self, connection: &mut Connection) -> Result<Option<Mark>, BoxError> {
        // A commit that a crash of the server could undo would lose rows that no checkpoint has any more.
        connection.run(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = error; SET CONSTRAINTS ALL IMMEDIATE; \
             SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
        )?;
        connection.query("SELECT pg_advisory_xact_lock($1)", &[&self.job.to_string()])?;
        self.read(connection)
    }

    /// Ends the session of a frozen run or a broken connection, which would hold the lock for hours.
    pub fn end_stale_session(&self, connection: &mut Connection) -> Result<(), BoxError> {
        const END: &str = "
            SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
                AND usename = current_user AND datname = current_database()";
        connection.query(END, &[&self.job.to_string()]).map(drop)
    }

    pub fn write(&self, mark: &Mark, target: &str, connection: &mut Connection) -> Result<(), BoxError> {
        let statement = format!(
            "INSERT INTO {} VALUES ($1, $2, $3, $4, $5, now()) ON CONFLICT (job) DO UPDATE \
             SET run = $3, parcel = $4, refused = $5, written_at = now()",
            self.table
        );
        let [job, run, parcel] = [self.job, mark.run, mark.parcel].map(|number| number.to_string());
        connection.query(&statement, &[&job, target, &run, &parcel, &serde_json::to_string(&mark.refused)?]).map(drop)
    }

    pub fn delete(&self, connection: &mut Connection) -> Result<(), BoxError> {
        connection.query(&format!("DELETE FROM {} WHERE job = $1", self.table), &[&self.job.to_string()]).map(drop)
    }
}
