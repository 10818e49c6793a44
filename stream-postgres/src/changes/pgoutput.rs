//! Turns the messages of PostgreSQL's `pgoutput` plugin, version 1, into changes.

use stream_connectors::Timestamp;
use stream_connectors::shape::{Field, Shape};
use stream_operators::{BoxError, Record};

use super::change::ChangeKind;
use super::columns::{Cells, Columns};
use super::outlet::Outlet;
use super::position::Lsn;
use crate::client::{Connection, EPOCH_MICROS, Fields};
use crate::table::{Kind, Table, no_column_for};

#[derive(Default)]
pub(super) struct Decoder {
    columns: Columns,
    /// Why the changes that follow cannot be read.
    doubt: Option<String>,
    transaction: Option<Transaction>,
}

struct Transaction {
    id: u32,
    commit: Lsn,
    time: Timestamp,
    changes: u64,
}

type Row<'a> = Vec<Option<&'a str>>;

impl Decoder {
    pub fn is_in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// `catalog` is an ordinary connection to the same database.
    pub fn take<T: Record>(
        &mut self,
        mut message: Fields<'_>,
        outlet: &mut Outlet<T>,
        catalog: &mut Connection,
    ) -> Result<(), BoxError> {
        match message.u8()? {
            b'B' => {
                let (commit, micros, id) = (message.u64()?, message.u64()?.cast_signed(), message.u32()?);
                let time = Timestamp::from_millis(micros.saturating_add(EPOCH_MICROS).div_euclid(1000));
                self.transaction = Some(Transaction { id, commit, time, changes: 0 });
            }
            b'C' => {
                let (_flags, commit, end) = (message.u8()?, message.u64()?, message.u64()?);
                self.transaction = None;
                outlet.position.partial.take_if(|(partial, _)| *partial <= commit);
                outlet.position.advance(end);
            }
            // Partitions are described too, though their changes come as the table's.
            b'R' if message.u32()? == outlet.position.table_oid => {
                let then = columns(message, catalog)?;
                // Or a field whose column was renamed or dropped would silently be `None`.
                if let Some(field) = lacking(&then, &outlet.origin.shape)
                    && self.is_ahead_of(catalog)?
                {
                    return Err(format!("{} any more; change the table or the record", no_column_for(field)).into());
                }
                let table = outlet.origin.describe_again(&outlet.position, catalog)?;
                self.doubt = renamed_since(&then, &table, &outlet.origin.shape);
                self.columns = Columns::new(then, &outlet.origin.shape);
            }
            tag @ (b'I' | b'U' | b'D' | b'T') => self.change(tag, message, outlet)?,
            _ => {}
        }
        Ok(())
    }

    /// The server sends a transaction before others can see it, for as long as its commit waits for a standby. The
    /// catalog then still has the columns from before it.
    fn is_ahead_of(&self, catalog: &mut Connection) -> Result<bool, BoxError> {
        const ITS_LOCK: &str = "SELECT 1 FROM pg_locks WHERE transactionid::text = $1 AND mode = 'ExclusiveLock'";
        let Some(Transaction { id, .. }) = self.transaction else { return Ok(false) };
        Ok(!catalog.query(ITS_LOCK, &[&id.to_string()])?.is_empty())
    }

    fn change<T: Record>(&mut self, tag: u8, mut message: Fields<'_>, outlet: &mut Outlet<T>) -> Result<(), BoxError> {
        let transaction = self.transaction.as_mut().ok_or("PostgreSQL has sent a change outside a transaction")?;
        transaction.changes += 1;
        let &mut Transaction { commit, time, changes, .. } = transaction;
        // The server can only send a transaction again from its beginning.
        if outlet.position.partial.is_some_and(|(partial, read)| partial == commit && changes <= read) {
            return Ok(());
        }
        outlet.position.partial = Some((commit, changes));
        if tag == b'T' {
            // It also takes back the first rows of later snapshots, so from here on every change counts.
            outlet.position.first_rows = None;
            return outlet.add((ChangeKind::Truncate, time), &self.columns, [None, None]);
        }
        if message.u32()? != outlet.position.table_oid {
            return Ok(());
        }
        let (mut before, mut after, mut is_whole) = (None, None, tag == b'I');
        while !message.0.is_empty() {
            match message.u8()? {
                b'N' => after = Some(row(&mut message, before.as_deref())?),
                form => (before, is_whole) = (Some(row(&mut message, None)?), form == b'O'),
            }
        }
        let doubt =
            (!is_whole).then_some("it was made while the REPLICA IDENTITY of its table or partition was not FULL");
        if let Some(doubt) = doubt.or(self.doubt.as_deref()) {
            let known = self.columns.show(after.as_deref().or(before.as_deref()).unwrap_or_default());
            return outlet.reject(known.to_string(), doubt, "");
        }
        if let Some(first_rows) = &outlet.position.first_rows {
            for side in [&mut before, &mut after] {
                let key = side.as_ref().map(|cells| self.columns.key(&first_rows.key, cells)).transpose()?;
                side.take_if(|_| key.is_some_and(|key| first_rows.already_show(&key, commit)));
            }
        }
        let kind = match (&before, &after) {
            (None, None) => return Ok(()),
            (None, Some(_)) => ChangeKind::Insert,
            (Some(_), Some(_)) => ChangeKind::Update,
            (Some(_), None) => ChangeKind::Delete,
        };
        outlet.add((kind, time), &self.columns, [before.as_deref(), after.as_deref()])
    }
}

/// The first field that none of these columns fills.
fn lacking<'s>(columns: &[(String, Kind)], shape: &'s Shape) -> Option<&'s Field> {
    let Shape::Struct(fields) = shape else { return None };
    fields.iter().find(|field| !columns.iter().any(|(name, _)| field.is_called(name)))
}

/// A change may be older than its column. But if it has one that is gone, too, that may be the same under another name.
fn renamed_since(then: &[(String, Kind)], now: &Table, shape: &Shape) -> Option<String> {
    let Shape::Struct(fields) = shape else { return None };
    let has_field = |name: &str| fields.iter().any(|field| field.is_called(name));
    let field = &lacking(then, shape)?.names[0];
    let (gone, _) = then.iter().find(|(name, _)| !has_field(name) && now.columns.iter().all(|it| it.name != *name))?;
    Some(format!(
        "when it was made, the table had no column `{field}`, and had `{gone}`, which it lacks now; if those are one, give \
         the field `#[serde(alias = {gone:?})]`"
    ))
}

fn columns(mut message: Fields<'_>, catalog: &mut Connection) -> Result<Vec<(String, Kind)>, BoxError> {
    let (_schema, _table, _identity, count) = (message.name()?, message.name()?, message.u8()?, message.u16()?);
    let column = |_| {
        let (_flags, name, oid, _modifier) = (message.u8()?, message.name()?, message.u32()?, message.u32()?);
        Ok((name.to_owned(), Kind::of(oid, catalog)?))
    };
    (0..count).map(column).collect()
}

/// A long value that an update has left as it was is not sent again, and comes from the row `before`.
fn row<'a>(message: &mut Fields<'a>, before: Option<&Cells<'a>>) -> Result<Row<'a>, BoxError> {
    let count = usize::from(message.u16()?);
    let cell = |index: usize| match message.u8()? {
        b'n' => Ok(None),
        b'u' => Ok(before.and_then(|cells| *cells.get(index)?)),
        _ => Ok(message.cell()?.map(str::from_utf8).transpose()?),
    };
    (0..count).map(cell).collect()
}
