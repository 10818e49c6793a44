//! The table that is followed, and what the server must have for that: a publication and a replication slot.

use std::hash::{BuildHasher, RandomState};

use sha2::{Digest, Sha256};
use stream_connectors::shape::Shape;
use stream_operators::{BoxError, log};

use super::position::{Lsn, Position, parse_lsn};
use crate::client::{Connection, Server, code_of, quoted};
use crate::table::{Direction, Table};

/// The text of values must not hang on the settings of a user or server, and some requests take long.
const SETTINGS: &str = "
    SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
        ('DateStyle', 'ISO, MDY'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'), ('bytea_output', 'hex'),
        ('extra_float_digits', '3'), ('row_security', 'off'), ('statement_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0')
    ) AS wanted (name, value) USING (name)";

/// The table, and the partitions that hold its rows.
pub(super) const WITH_PARTITIONS: &str = "(oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1::oid)))";

#[derive(Clone)]
pub(super) struct Origin {
    pub server: Server,
    pub table: String,
    pub shape: Shape,
}

impl Origin {
    pub fn connect(&self) -> Result<Connection, BoxError> {
        let mut connection = self.server.connect()?;
        connection.run(SETTINGS)?;
        Ok(connection)
    }

    pub fn connect_for_replication(&self) -> Result<Connection, BoxError> {
        let mut connection = self.server.connect_for_replication()?;
        connection.run(SETTINGS)?;
        // A server that is busy with other tables' changes speaks up after half of this.
        connection
            .run(&format!("SET wal_sender_timeout = {}", self.server.patience.timeout.as_millis().min(60_000)))?;
        Ok(connection)
    }

    /// The table, if its changes can be read as records.
    pub fn describe(&self, connection: &mut Connection) -> Result<Table, BoxError> {
        let table = Table::find(&self.table, connection)?;
        if !matches!(table.form, 'r' | 'p') {
            return Err(format!("{} is not a plain table, so it has no changes to follow", table.sql()).into());
        }
        match &self.shape {
            Shape::Struct(fields) => drop(table.columns_for(fields, Direction::Reading)?),
            Shape::Any | Shape::Map(..) => {}
            shape => return Err(format!("a row is read into a struct with named fields, and not into {shape}").into()),
        }
        let lacking = format!("SELECT oid::regclass FROM pg_class WHERE {WITH_PARTITIONS} AND relreplident <> 'f'");
        let lacking = connection.query(&lacking, &[&table.oid.to_string()])?;
        if lacking.is_empty() {
            return Ok(table);
        }
        let statements = lacking.iter().map(|row| format!("ALTER TABLE {} REPLICA IDENTITY FULL", row.text(0)));
        Err(format!(
            "PostgreSQL does not log the whole of a row of {} that is changed or deleted, so `before` and long values \
             would be missing; run `{}`",
            table.sql(),
            Vec::from_iter(statements).join("; ")
        )
        .into())
    }

    /// The same, if it is still the table that was read up to `position`.
    pub fn describe_again(&self, position: &Position, connection: &mut Connection) -> Result<Table, BoxError> {
        let table = self.describe(connection)?;
        if table.oid != position.table_oid {
            return Err(cannot_go_on(format!("{} is not the table that the job has read, but a new one", table.sql())));
        }
        if !self.is_published(&table, connection)? {
            let name = self.publication(table.oid);
            return Err(cannot_go_on(format!("the publication {name} was dropped or changed")));
        }
        Ok(table)
    }

    /// For a job that starts from nothing. `place` is where its checkpoints are.
    pub fn start(&self, slot: Option<&str>, place: Option<&str>) -> Result<Position, BoxError> {
        if slot.is_some_and(|name| name.is_empty() || name.len() > 63 || name != plain(name, 63)) {
            return Err("the name of a slot has 1 to 63 small letters, digits and underscores".into());
        }
        let mut connection = self.connect()?;
        let settings = connection.run("SELECT current_setting('wal_level'), current_database()")?;
        let settings = settings.first().ok_or("PostgreSQL has not told its settings")?;
        if settings.text(0) != "logical" {
            return Err(
                "PostgreSQL logs too little for changes to be read; run `ALTER SYSTEM SET wal_level = logical`, \
                        and restart it"
                    .into(),
            );
        }
        let table = self.describe(&mut connection)?;
        self.connect_for_replication()?;
        self.publish(&table, &mut connection)?;
        let slot = match (slot, place) {
            (Some(slot), _) => slot.to_owned(),
            (None, None) => self.random_name(),
            // The same for a job that is started anew, which then replaces its old slot and does not leave it behind.
            (None, Some(place)) => {
                let program = std::env::current_exe().unwrap_or_default();
                let hash = Sha256::digest(format!("{:?}", (program.file_name(), place, settings.text(1), &self.table)));
                self.name(hash[..6].iter().fold(0, |all, &byte| all << 8 | u64::from(byte)))
            }
        };
        let is_temporary = place.is_none();
        Ok(Position {
            table_oid: table.oid,
            slot,
            is_temporary,
            acknowledges_at_once: is_temporary,
            ..Position::default()
        })
    }

    pub fn random_name(&self) -> String {
        self.name(RandomState::new().hash_one(()))
    }

    fn name(&self, number: u64) -> String {
        format!("stream_dsl_{}_{number:x}", plain(&self.table, 30))
    }

    pub fn publication(&self, table_oid: u32) -> String {
        format!("stream_dsl_{}_{table_oid}", plain(&self.table, 30))
    }

    fn is_published(&self, table: &Table, connection: &mut Connection) -> Result<bool, BoxError> {
        const WHOLE: &str = "
            SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
            WHERE pubname = $1 AND prrelid = $2 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
                AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL";
        Ok(!connection.query(WHOLE, &[&self.publication(table.oid), &table.oid.to_string()])?.is_empty())
    }

    fn publish(&self, table: &Table, connection: &mut Connection) -> Result<(), BoxError> {
        if self.is_published(table, connection)? {
            return Ok(());
        }
        let (name, table_name) = (self.publication(table.oid), table.sql());
        let statement =
            format!("CREATE PUBLICATION {name} FOR TABLE ONLY {table_name} WITH (publish_via_partition_root)");
        match connection.run(&statement) {
            // Unless another job was quicker.
            Err(error) if code_of(&error).is_none() || !self.is_published(table, connection)? => {
                Err(format!("cannot publish the table's changes. {error}. Have its owner run `{statement}`").into())
            }
            _ => Ok(()),
        }
    }
}

/// Only the characters that the name of a slot may have.
fn plain(name: &str, length: usize) -> String {
    name.chars().take(length).map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' }).collect()
}

/// It is no `StateMismatch`: after `--drop-state`, later stages would count the table's rows a second time.
pub(super) fn cannot_go_on(cause: String) -> BoxError {
    let way_out = "give the job an empty checkpoint folder, and it reads the whole table again";
    format!("{cause}, so changes would be missing; {way_out}").into()
}

/// Makes a slot. Gives its place in the log, and the name of a snapshot of that moment, which lasts until the
/// connection's next request.
pub(super) fn create_slot(
    name: &str,
    is_temporary: bool,
    replication: &mut Connection,
) -> Result<(Lsn, String), BoxError> {
    let lasting = if is_temporary { "TEMPORARY" } else { "" };
    let statement = format!("CREATE_REPLICATION_SLOT {} {lasting} LOGICAL pgoutput EXPORT_SNAPSHOT", quoted(name));
    // The server first waits for all transactions that are writing.
    let row = replication.without_timeout(|it| it.run(&statement))?.pop().ok_or("PostgreSQL has made no slot")?;
    Ok((parse_lsn(row.text(1))?, row.text(2).to_owned()))
}

/// Drops what an earlier start has left under this name, unless it is in use.
pub(super) fn drop_old_slot(name: &str, connection: &mut Connection) -> Result<(), BoxError> {
    const DROP: &str = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots \
                        WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput'";
    connection.query(DROP, &[name]).map(drop)
}

/// Whether the slot still has all that comes after the position. Gives the process that is reading it, if any.
pub(super) fn check_slot(position: &Position, connection: &mut Connection) -> Result<Option<u32>, BoxError> {
    const SLOT: &str = "SELECT confirmed_flush_lsn, active_pid, wal_status FROM pg_replication_slots \
                        WHERE slot_name = $1 AND database = current_database()";
    let name = &position.slot;
    let Some(slot) = connection.query(SLOT, &[name])?.pop() else {
        return Err(cannot_go_on(format!("the replication slot {name} is gone")));
    };
    if slot.text(2) == "lost" {
        return Err(cannot_go_on(format!(
            "PostgreSQL has removed the log that the replication slot {name} was keeping"
        )));
    }
    if !parse_lsn(slot.text(0)).is_ok_and(|confirmed| confirmed <= position.lsn) {
        return Err(cannot_go_on(format!(
            "the replication slot {name} has moved past this checkpoint, for a later one or for another reader"
        )));
    }
    Ok(slot.parse(1).ok())
}

/// Each keeps the server from deleting its log, until the disk is full.
pub(super) fn warn_of_unread_slots(own: &str, connection: &mut Connection) -> Result<(), BoxError> {
    const UNREAD: &str = "
        SELECT slot_name, pg_size_pretty(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots
        WHERE starts_with(slot_name, 'stream_dsl_') AND slot_name <> $1 AND NOT active AND restart_lsn IS NOT NULL
            AND database = current_database() AND NOT pg_is_in_recovery()";
    for slot in connection.query(UNREAD, &[own])? {
        let (name, size) = (slot.text(0), slot.text(1));
        log::warn(&format!(
            "no job is reading the replication slot {name}, for which PostgreSQL keeps {size} of its log; if that job \
             will not run again, run `SELECT pg_drop_replication_slot('{name}')`"
        ));
    }
    Ok(())
}
