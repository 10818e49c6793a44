//! Finds a table and its columns.

use stream_operators::BoxError;

use super::kind::Kind;
use crate::client::{Connection, quoted};

pub(crate) struct Table {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// As `pg_class.relkind` has it: `r` for a plain table, `p` for one with partitions, `v` for a view.
    pub form: char,
    pub has_row_security: bool,
    pub columns: Vec<Column>,
}

pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// As SQL writes it.
    pub type_name: String,
    pub is_not_null: bool,
    pub has_default: bool,
    pub is_generated: bool,
}

const TABLE: &str = "
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.relrowsecurity
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = coalesce(
        to_regclass(quote_ident(nullif($1, ''))),
        to_regclass(quote_ident(nullif($2, '')) || '.' || quote_ident(nullif($3, ''))))";

const COLUMNS: &str = "
    SELECT attname, atttypid, format_type(atttypid, atttypmod), attnotnull,
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attgenerated <> ''
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

impl Table {
    /// `name` is a table's exact name, or a schema's and a table's with a dot between them.
    pub fn find(name: &str, connection: &mut Connection) -> Result<Self, BoxError> {
        let (schema, bare) = name.split_once('.').unwrap_or_default();
        let Some(row) = connection.query(TABLE, &[name, schema, bare])?.pop() else {
            return Err(format!(
                "the database has no table {name:?}; create it, or write its name as \"schema.table\", with no SQL \
                 quotes and in the case that the catalog has"
            )
            .into());
        };
        let mut columns = Vec::new();
        for column in connection.query(COLUMNS, &[row.text(0)])? {
            columns.push(Column {
                name: column.text(0).to_owned(),
                kind: Kind::of(column.parse(1)?, connection)?,
                type_name: column.text(2).to_owned(),
                is_not_null: column.is(3),
                has_default: column.is(4),
                is_generated: column.is(5),
            });
        }
        let (schema, name) = (row.text(1).to_owned(), row.text(2).to_owned());
        Ok(Self { oid: row.parse(0)?, schema, name, form: row.parse(3)?, has_row_security: row.is(4), columns })
    }

    /// Its name in a statement.
    pub fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}
