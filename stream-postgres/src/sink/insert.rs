//! The statements that put a parcel's rows into the table.

use std::collections::HashSet;
use std::ops::Range;

use stream_operators::{BoxError, StateMismatch};

use super::markers::Refused;
use super::parcel::{Parcel, Target};
use crate::client::{Connection, Fields, Refusal, code_of, quoted};
use crate::table::Table;

pub(super) struct Insert<'a> {
    pub table: &'a Table,
    pub target: &'a Target,
}

impl Insert<'_> {
    /// Has the server plan the statement, which shows a missing right or unique index.
    pub fn check(&self, connection: &mut Connection) -> Result<(), BoxError> {
        match connection.run(&format!("EXPLAIN {}", self.statement(|_| "NULL".to_owned()))) {
            Err(error) if code_of(&error) == Some("42P10") => Err(format!(
                "`upsert_on` needs a primary key or unique index on just its columns; make one with \
                 `CREATE UNIQUE INDEX ON {} ({})`",
                self.table.sql(),
                list(self.target.keys.iter().map(|key| quoted(key)))
            )
            .into()),
            result => result.map(drop),
        }
    }

    /// The server would take the bytes of one type for those of another of the same size.
    pub fn check_types(&self) -> Result<(), BoxError> {
        let has_changed = |(name, kind): &&(String, _)| self.table.column(name).is_none_or(|now| now.kind != *kind);
        let Some((name, kind)) = self.target.columns.iter().find(has_changed) else { return Ok(()) };
        Err(StateMismatch::new(format!(
            "the column `{name}` of {} is gone or has another type, and rows that wait for it are of type {}; change \
             it back until the job has written them and been stopped",
            self.table.sql(),
            format!("{kind:?}").to_lowercase()
        ))
        .into())
    }

    pub fn all(&self, parcel: &Parcel, connection: &mut Connection) -> Result<(), BoxError> {
        if self.can_copy() { self.copy(&parcel.rows.0, connection) } else { self.some(&parcel.rows()?, connection) }
    }

    /// Leaves out the rows that the server refuses, which it finds by halving, and stops once it has found `most`.
    pub fn what_fits(
        &self,
        parcel: &Parcel,
        most: usize,
        connection: &mut Connection,
    ) -> Result<Vec<Refused>, BoxError> {
        let (rows, mut refused) = (parcel.rows()?, Vec::new());
        let mut waiting: Vec<Range<usize>> = Vec::from_iter(std::iter::once(0..rows.len()));
        while let Some(range) = waiting.pop().filter(|_| refused.len() < most) {
            connection.run("SAVEPOINT part")?;
            let Err(error) = self.some(&rows[range.clone()], connection) else {
                connection.run("RELEASE part")?;
                continue;
            };
            if !error.downcast_ref().is_some_and(Refusal::blames_row) {
                return Err(error);
            }
            connection.run("ROLLBACK TO part; RELEASE part")?;
            if range.len() == 1 {
                refused.push(Refused { parcel: parcel.number, row: range.start, reason: error.to_string() });
            } else {
                let middle = range.start + range.len() / 2;
                waiting.extend([middle..range.end, range.start..middle]);
            }
        }
        Ok(refused)
    }

    fn some(&self, rows: &[&[u8]], connection: &mut Connection) -> Result<(), BoxError> {
        if self.can_copy() {
            return self.copy(&rows.concat(), connection);
        }
        let is_binary = Vec::from_iter(self.target.columns.iter().map(|(_, kind)| kind.is_binary()));
        // A statement for each row, as one cannot touch a key twice, and only the server knows which keys are equal.
        connection.run_for_each(&self.statement(|index| format!("${}", index + 1)), &is_binary, &self.latest(rows)?)
    }

    /// Leaves out rows that a later one replaces. Each update of a row in one transaction is slower than the last.
    fn latest<'r>(&self, rows: &[&'r [u8]]) -> Result<Vec<&'r [u8]>, BoxError> {
        let Target { columns, keys, .. } = self.target;
        let places = Vec::from_iter((0..columns.len()).filter(|&place| keys.contains(&columns[place].0)));
        let (mut seen, mut latest) = (HashSet::new(), Vec::new());
        for &row in rows.iter().rev() {
            let cells = Fields(row).cells()?;
            if keys.is_empty() || seen.insert(Vec::from_iter(places.iter().map(|&place| cells.get(place).copied()))) {
                latest.push(row);
            }
        }
        latest.reverse();
        Ok(latest)
    }

    fn can_copy(&self) -> bool {
        let takes_copy = self.table.form != 'v' && !self.table.has_row_security;
        takes_copy && self.target.keys.is_empty() && self.target.columns.iter().all(|(_, kind)| kind.is_binary())
    }

    fn copy(&self, rows: &[u8], connection: &mut Connection) -> Result<(), BoxError> {
        connection.copy(&format!("COPY {} ({}) FROM STDIN (FORMAT binary)", self.table.sql(), self.columns()), rows)
    }

    fn columns(&self) -> String {
        list(self.target.columns.iter().map(|(name, _)| quoted(name)))
    }

    fn statement(&self, value: impl Fn(usize) -> String) -> String {
        let Target { columns, keys, .. } = self.target;
        let values = list((0..columns.len()).map(value));
        let insert =
            format!("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE VALUES ({values})", self.table.sql(), self.columns());
        if keys.is_empty() {
            return insert;
        }
        let others = columns.iter().filter(|(name, _)| !keys.contains(name)).map(|(name, _)| quoted(name));
        let updates = list(others.map(|name| format!("{name} = excluded.{name}")));
        let action = if updates.is_empty() { "NOTHING".to_owned() } else { format!("UPDATE SET {updates}") };
        format!("{insert} ON CONFLICT ({}) DO {action}", list(keys.iter().map(|key| quoted(key))))
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
