//! Matches a record's fields to the table, and checks that the rows could be written.

use stream_connectors::shape::Field;
use stream_operators::BoxError;

use super::insert::Insert;
use super::parcel::Target;
use super::row::Mapping;
use crate::client::Connection;
use crate::table::{Direction, Table};

/// Fills in the columns of `target`.
pub(super) fn match_fields(
    fields: Vec<Field>,
    target: &mut Target,
    connection: &mut Connection,
) -> Result<Vec<Mapping>, BoxError> {
    let table = Table::find(&target.table, connection)?;
    let columns = table.columns_for(&fields, Direction::Writing)?;
    if columns.is_empty() {
        return Err("the record has no fields, so there is nothing to write".into());
    }
    if let Some(key) = target.keys.iter().find(|key| columns.iter().all(|column| column.name != **key)) {
        return Err(format!("`upsert_on` names `{key}`, which is not a field of the record").into());
    }
    target.columns = columns.iter().map(|column| (column.name.clone(), column.kind.clone())).collect();
    Insert { table: &table, target }.check(connection)?;
    let mappings = fields.into_iter().zip(columns).map(|(field, column)| Mapping {
        field,
        kind: column.kind.clone(),
        type_name: column.type_name.clone(),
        is_key: target.keys.contains(&column.name),
    });
    Ok(mappings.collect())
}
