//! Which fields go with which columns.

use stream_connectors::shape::{Field, Shape};
use stream_operators::BoxError;

use super::catalog::{Column, Table};
use super::kind::Kind;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Reading,
    Writing,
}

impl Table {
    /// The column of each field. The error lists all that does not fit.
    pub fn columns_for(&self, fields: &[Field], direction: Direction) -> Result<Vec<&Column>, BoxError> {
        let (mut columns, mut problems) = (Vec::new(), Vec::new());
        for field in fields {
            let Some(column) = self.columns.iter().find(|column| field.is_called(&column.name)) else {
                problems.push(no_column_for(field));
                continue;
            };
            let Column { name, type_name, .. } = column;
            if !fits(&field.shape, &column.kind, direction) {
                problems.push(format!("the field `{name}` is {}, and its column is {type_name}", field.shape));
            } else if column.is_generated {
                problems.push(format!("the column `{name}` is generated, so it is neither written nor replicated"));
            }
            columns.push(column);
        }
        for Column { name, is_not_null, has_default, .. } in &self.columns {
            let is_needed = direction == Direction::Writing && *is_not_null && !has_default;
            if is_needed && !fields.iter().any(|field| field.is_called(name)) {
                problems.push(format!("the column `{name}` is NOT NULL with no default, and has no field"));
            }
        }
        if problems.is_empty() {
            return Ok(columns);
        }
        let all = Vec::from_iter(self.columns.iter().map(|column| format!("{} {}", column.name, column.type_name)));
        let (table, problems, all) = (self.sql(), problems.join("; "), all.join(", "));
        Err(format!(
            "the table {table} does not fit the record: {problems}. Change one of them; the columns are: {all}"
        )
        .into())
    }
}

pub(crate) fn no_column_for(field: &Field) -> String {
    format!("the field `{}` has no column", field.names.join("` or `"))
}

fn fits(shape: &Shape, kind: &Kind, direction: Direction) -> bool {
    const BYTE: Shape = Shape::Integer { bits: 8, is_signed: false };
    let reads = direction == Direction::Reading;
    let is_fraction = matches!(kind, Kind::Float4 | Kind::Float8);
    let holds_item = |item: &Shape| match kind {
        Kind::Bytea => *item == BYTE,
        Kind::Array(_, inner) => (reads || inner.is_binary()) && fits(item, inner, direction),
        _ => false,
    };
    match shape.present() {
        _ if kind.is_json() => true,
        Shape::Any => true,
        Shape::Text => {
            reads || !kind.is_binary() || kind.is_time() || matches!(kind, Kind::Text | Kind::Uuid | Kind::Numeric)
        }
        Shape::Bool => *kind == Kind::Bool,
        Shape::Integer { bits: 64, .. } if kind.is_time() => true,
        Shape::Integer { .. } => kind.is_integer() || *kind == Kind::Numeric || (is_fraction && !reads),
        Shape::Float { .. } => is_fraction || *kind == Kind::Numeric || (kind.is_integer() && reads),
        Shape::Time => kind.is_time() || *kind == Kind::Text,
        Shape::Enum(_) => *kind == Kind::Text,
        Shape::Bytes => *kind == Kind::Bytea,
        Shape::List(item) => holds_item(item),
        Shape::Tuple(members) => members.iter().all(holds_item),
        Shape::Unit | Shape::Optional(_) | Shape::Map(..) | Shape::Struct(_) => false,
    }
}
