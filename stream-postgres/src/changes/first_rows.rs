//! Reads the rows that a table has, from the snapshot of a replication slot.

use postgres_protocol::escape::escape_literal;
use stream_connectors::Timestamp;
use stream_operators::{BoxError, Record, log};

use super::change::ChangeKind;
use super::columns::{Columns, has_field};
use super::origin::{WITH_PARTITIONS, create_slot, drop_old_slot};
use super::outlet::Outlet;
use super::position::{FirstRows, Key, KeyColumn, KeyPart, KeyRange, Lsn, Order, Position};
use crate::client::{Connection, Lost, quoted};
use crate::table::{Column, Kind, Table};

/// Reads all that the position does not have yet. For a fresh one it makes the job's slot.
pub(super) fn read<T: Record>(
    table: &Table,
    outlet: &mut Outlet<T>,
    connection: &mut Connection,
    replication: &mut Connection,
) -> Result<(), BoxError> {
    outlet.check_wanted()?;
    // Before the snapshot, so that no change is older than the rows.
    let time = now(connection)?;
    let snapshot = take_snapshot(outlet, connection, replication)?;
    lock(table, connection)?;
    let mut progress = match outlet.position.first_rows.take() {
        Some(progress) => progress,
        None => FirstRows { key: key_of(table, connection)?, time, ranges: Vec::new() },
    };
    let is_needed = |column: &&Column| {
        let is_in_key = progress.key.iter().any(|key| key.name == column.name);
        !column.is_generated && (is_in_key || has_field(&outlet.origin.shape, &column.name))
    };
    let needed = Vec::from_iter(table.columns.iter().filter(is_needed));
    let columns = Columns::new(needed.iter().map(|it| (it.name.clone(), it.kind.clone())), &outlet.origin.shape);
    let after = progress.ranges.last().and_then(|range| range.last.as_ref());
    start_query(table, &needed, &progress.key, after, connection)?;

    let earlier_ranges = progress.ranges.len();
    let note = |progress: &mut FirstRows, last: Option<Key>, position: &mut Position| {
        progress.ranges.truncate(earlier_ranges);
        progress.ranges.push(KeyRange { snapshot, last });
        position.first_rows = Some(progress.clone());
    };
    let mut last_of_batch = None;
    // The server may have to sort the table first.
    while connection.without_timeout(Connection::next_row)? {
        let cells = connection.body().texts()?;
        // A table without a primary key can have equal rows, and a position cannot point between them.
        if last_of_batch.is_some() && last_of_batch != Some(columns.key(&progress.key, &cells)?) {
            note(&mut progress, last_of_batch.take(), &mut outlet.position);
            outlet.send(|| Ok(()))?;
            outlet.check_wanted()?;
        }
        outlet.add((ChangeKind::Existing, progress.time), &columns, [None, Some(&cells)])?;
        if outlet.is_full() && last_of_batch.is_none() {
            last_of_batch = Some(columns.key(&progress.key, &cells)?);
        }
    }
    note(&mut progress, None, &mut outlet.position);
    outlet.position.advance(0);
    outlet.send(|| Ok(()))?;
    connection.commit()
}

/// Begins a transaction that sees just what was committed before the place in the log that it gives.
fn take_snapshot<T: Record>(
    outlet: &mut Outlet<T>,
    connection: &mut Connection,
    replication: &mut Connection,
) -> Result<Lsn, BoxError> {
    let Position { slot, is_temporary, .. } = outlet.position.clone();
    let helper = (!outlet.position.is_fresh()).then(|| outlet.origin.random_name());
    if helper.is_none() && !is_temporary {
        drop_old_slot(&slot, connection)?;
        log::tell(&format!(
            "making the replication slot {slot}. PostgreSQL keeps its log for it even while the job is stopped, so when \
             you retire the job, run `SELECT pg_drop_replication_slot('{slot}')`"
        ));
    }
    let (lsn, name) = create_slot(helper.as_ref().unwrap_or(&slot), is_temporary || helper.is_some(), replication)?;
    let name = escape_literal(&name);
    connection.run(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {name}"))?;
    match helper {
        Some(helper) => drop(replication.run(&format!("DROP_REPLICATION_SLOT {helper}"))?),
        None => outlet.position.lsn = lsn,
    }
    Ok(lsn)
}

/// A table that was truncated or rewritten after a snapshot looks empty in it.
fn lock(table: &Table, connection: &mut Connection) -> Result<(), BoxError> {
    connection.without_timeout(|it| it.run(&format!("SELECT FROM {} LIMIT 0", rows_of(table))))?;
    let rewritten =
        format!("SELECT FROM pg_class WHERE {WITH_PARTITIONS} AND relfilenode <> pg_relation_filenode(oid)");
    if connection.query(&rewritten, &[&table.oid.to_string()])?.is_empty() {
        return Ok(());
    }
    Err(Lost(format!("{} was rewritten just as it was to be read", table.sql())).into())
}

/// Without the tables that inherit from it, whose changes are their own.
fn rows_of(table: &Table) -> String {
    format!("{}{} t", if table.form == 'p' { "" } else { "ONLY " }, table.sql())
}

fn now(connection: &mut Connection) -> Result<Timestamp, BoxError> {
    let row = connection.run("SELECT floor(extract(epoch FROM now()) * 1000)::bigint")?.pop();
    Ok(Timestamp::from_millis(row.ok_or("PostgreSQL has not told the time")?.parse(0)?))
}

/// The primary key, or else the whole row.
fn key_of(table: &Table, connection: &mut Connection) -> Result<Vec<KeyColumn>, BoxError> {
    const PRIMARY: &str = "
        SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = $1 AND contype = 'p' ORDER BY array_position(conkey, attnum)";
    let names = connection.query(PRIMARY, &[&table.oid.to_string()])?;
    let mut columns = Vec::from_iter(names.iter().filter_map(|row| table.column(row.text(0))));
    if columns.is_empty() || columns.iter().any(|column| column.is_generated) {
        columns = table.columns.iter().filter(|column| !column.is_generated).collect();
    }
    let order = |column: &Column| match &column.kind {
        kind if kind.is_integer() && column.is_not_null => Order::Integer,
        Kind::Uuid if column.is_not_null => Order::Uuid,
        _ => Order::Text,
    };
    Ok(columns.into_iter().map(|column| KeyColumn { name: column.name.clone(), order: order(column) }).collect())
}

fn start_query(
    table: &Table,
    columns: &[&Column],
    key: &[KeyColumn],
    after: Option<&Key>,
    connection: &mut Connection,
) -> Result<(), BoxError> {
    let sides = key.iter().zip(1..).map(|(KeyColumn { name, order }, number)| match order {
        Order::Integer => (format!("t.{}", quoted(name)), format!("${number}::bigint")),
        Order::Uuid => (format!("t.{}", quoted(name)), format!("${number}::uuid")),
        Order::Text => {
            (format!("convert_to(format('%s', t.{}), 'UTF8')", quoted(name)), format!("convert_to(${number}, 'UTF8')"))
        }
    });
    let (own, given): (Vec<_>, Vec<_>) = sides.unzip();
    let (own, given) = (own.join(", "), given.join(", "));
    let condition = if after.is_some() { format!("WHERE ({own}) > ({given})") } else { String::new() };
    let names = Vec::from_iter(columns.iter().map(|column| format!("t.{}", quoted(&column.name)))).join(", ");
    let parameters = Vec::from_iter(after.into_iter().flatten().map(|part| match part {
        KeyPart::Integer(number) => number.to_string(),
        KeyPart::Text(text) => text.clone(),
    }));
    let statement = format!("SELECT {names} FROM {} {condition} ORDER BY {own}", rows_of(table));
    connection.start_query(&statement, &Vec::from_iter(parameters.iter().map(String::as_str)))
}
