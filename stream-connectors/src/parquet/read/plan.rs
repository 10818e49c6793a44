//! Which of a file's columns a type reads, and whether they fit it.

use std::path::Path;

use arrow_schema::{DataType, Field, FieldRef};

use crate::column_names::{check_spelling, essence};
use crate::hive;
use crate::parquet::Misfit;
use crate::shape::{self, Shape};

pub(super) struct Plan {
    pub root: Node,
    /// Whether the record is the one column, and not the row.
    pub is_one_column: bool,
    /// The numbers of the file's leaf columns that are read.
    pub leaves: Vec<usize>,
    /// Fields that only the names of the file's folders have.
    pub from_path: Vec<(String, Option<String>)>,
    /// Whether a field has no column, and may have no default either.
    pub has_gaps: bool,
}

/// A column that is read.
pub(super) struct Node {
    /// As the type calls it.
    pub name: String,
    /// Those of a struct that are read, the item of a list, or the pair of a map.
    pub parts: Vec<Node>,
}

impl Plan {
    pub fn new(shape: &Shape, columns: &[FieldRef], file: &Path) -> Result<Self, Misfit> {
        let mut planner = Planner { leaves: Vec::new(), next_leaf: 0, has_gaps: false };
        let mut from_path = hive::columns_in(file);
        from_path.retain(|(name, _)| !columns.iter().any(|column| column.name() == name));
        let is_one_column = !matches!(shape, Shape::Struct(_) | Shape::Tuple(_) | Shape::Map(..) | Shape::Any);
        let parts = match shape {
            Shape::Struct(fields) => planner.fields(fields, columns, &mut from_path)?,
            _ if is_one_column => planner.members(std::slice::from_ref(shape), columns)?,
            _ => planner.parts(shape, &Field::new_struct("", columns.to_vec(), false))?,
        };
        let mut seen = std::collections::HashSet::new();
        from_path.retain(|(name, _)| {
            matches!(shape, Shape::Struct(_) | Shape::Map(..) | Shape::Any) && seen.insert(name.clone())
        });
        let Planner { leaves, has_gaps, .. } = planner;
        Ok(Self { root: Node { name: String::new(), parts }, is_one_column, leaves, from_path, has_gaps })
    }
}

struct Planner {
    leaves: Vec<usize>,
    next_leaf: usize,
    has_gaps: bool,
}

impl Planner {
    fn node(&mut self, name: &str, shape: &Shape, column: &Field) -> Result<Node, Misfit> {
        Ok(Node { name: name.to_owned(), parts: self.parts(shape, column)? })
    }

    fn named(&mut self, name: &str, shape: &Shape, column: &Field) -> Result<Node, Misfit> {
        self.node(name, shape, column).map_err(|misfit| misfit.within(column.name()))
    }

    fn parts(&mut self, whole: &Shape, column: &Field) -> Result<Vec<Node>, Misfit> {
        let shape = whole.present();
        match (shape, column.data_type()) {
            (Shape::Struct(fields), DataType::Struct(columns)) => self.fields(fields, columns, &mut Vec::new()),
            (Shape::Tuple(members), DataType::Struct(columns)) => self.members(members, columns),
            (Shape::Map(_, value), DataType::Struct(columns)) => {
                columns.iter().map(|it| self.named(it.name(), value, it)).collect()
            }
            (Shape::Any, DataType::Struct(columns)) => {
                columns.iter().map(|it| self.named(it.name(), shape, it)).collect()
            }
            (Shape::List(item), DataType::List(column) | DataType::Map(column, _)) => {
                Ok(vec![self.node("", item, column)?])
            }
            (Shape::Any | Shape::Tuple(_), DataType::List(column))
            | (Shape::Any | Shape::Struct(_), DataType::Map(column, _)) => {
                Ok(vec![self.node("", &Shape::Any, column)?])
            }
            (Shape::Map(key, value), DataType::Map(pair, _)) => {
                Ok(vec![self.node("", &Shape::Tuple(vec![(**key).clone(), (**value).clone()]), pair)?])
            }
            _ if fits(shape, column) => {
                self.leaves.push(self.next_leaf);
                self.next_leaf += 1;
                Ok(Vec::new())
            }
            (_, found) => Err(Misfit::new(format!(
                "it has the type {}, which a field of type {whole} cannot hold",
                describe(found)
            ))),
        }
    }

    fn members(&mut self, members: &[Shape], columns: &[FieldRef]) -> Result<Vec<Node>, Misfit> {
        if members.len() != columns.len() {
            let (names, count) = (names_of(columns), members.len());
            let advice = "read it as a struct with the fields that you need";
            return Err(Misfit::new(format!(
                "it has the columns {names:?}, and the type has room for {count}; {advice}"
            )));
        }
        members.iter().zip(columns).map(|(shape, column)| self.named(column.name(), shape, column)).collect()
    }

    /// Leaves in `from_path` what the fields take from there, under their own names.
    fn fields(
        &mut self,
        fields: &[shape::Field],
        columns: &[FieldRef],
        from_path: &mut Vec<(String, Option<String>)>,
    ) -> Result<Vec<Node>, Misfit> {
        let mut names = names_of(columns);
        names.extend(from_path.iter().map(|(name, _)| name.clone()));
        let (mut readers, mut gaps) = (vec![None; names.len()], Vec::new());
        // An exact match wins, so that `id` and `ID` can be two columns.
        for field in fields {
            match names.iter().position(|name| field.is_called(name)) {
                Some(index) => readers[index] = Some(field),
                None => gaps.push(field),
            }
        }
        gaps.retain(|field| {
            let is_alike =
                |name: &String| field.names.iter().any(|own| essence(own) == essence(name) && !essence(own).is_empty());
            let free = names.iter().zip(&mut readers).find(|(name, reader)| reader.is_none() && is_alike(name));
            free.map(|(_, reader)| *reader = Some(field)).is_none()
        });
        let unread = Vec::from_iter(names.iter().zip(&readers).filter(|it| it.1.is_none()).map(|it| it.0.clone()));
        check_spelling(&unread, &Vec::from_iter(gaps.iter().map(|field| &*field.names[0])), "the file")
            .map_err(Misfit::new)?;
        if readers.iter().all(Option::is_none) {
            return Err(Misfit::new(format!("no field of the type has a column; there are {names:?}")));
        }
        self.has_gaps |= gaps.iter().any(|field| !matches!(field.shape, Shape::Optional(_)));

        let in_path = std::mem::take(from_path).into_iter().zip(&readers[columns.len()..]);
        from_path.extend(in_path.filter_map(|((_, value), &reader)| Some((reader?.names[0].clone(), value))));
        let mut nodes = Vec::new();
        for (column, reader) in columns.iter().zip(readers) {
            match reader {
                Some(field) => nodes.push(self.named(&field.names[0], &field.shape, column)?),
                None => self.next_leaf += count_leaves(column.data_type()),
            }
        }
        Ok(nodes)
    }
}

fn names_of(columns: &[FieldRef]) -> Vec<String> {
    columns.iter().map(|column| column.name().clone()).collect()
}

fn count_leaves(kind: &DataType) -> usize {
    match kind {
        DataType::Struct(columns) => columns.iter().map(|column| count_leaves(column.data_type())).sum(),
        DataType::List(inner) | DataType::Map(inner, _) => count_leaves(inner.data_type()),
        _ => 1,
    }
}

pub(super) fn is_json(column: &Field) -> bool {
    column.extension_type_name() == Some("arrow.json")
}

/// Whether a column without parts can be read as this shape. A value may still be out of range.
fn fits(shape: &Shape, column: &Field) -> bool {
    use DataType::*;
    let kind = column.data_type();
    let is_bytes = matches!(kind, Binary | FixedSizeBinary(_));
    let is_whole = kind.is_integer() || matches!(kind, Decimal128(_, 0) | Decimal256(_, 0));
    match shape {
        _ if kind.is_nested() || matches!(kind, Interval(_)) => false,
        _ if kind.is_null() || is_json(column) => true,
        Shape::Any | Shape::Unit => true,
        Shape::Bool => *kind == Boolean,
        Shape::Integer { bits: 64.., .. } => is_whole || kind.is_temporal(),
        Shape::Integer { .. } => is_whole,
        Shape::Float { .. } => kind.is_numeric(),
        Shape::Text => kind.is_string() || is_bytes || kind.is_temporal() || kind.is_decimal(),
        Shape::Enum(_) => kind.is_string() || *kind == Binary,
        Shape::Bytes => is_bytes || kind.is_string(),
        Shape::List(item) => is_bytes && **item == Shape::Integer { bits: 8, is_signed: false },
        Shape::Tuple(members) => *kind == FixedSizeBinary(members.len() as i32),
        Shape::Time => kind.is_string() || matches!(kind, Timestamp(..) | Date32 | Date64),
        Shape::Optional(_) | Shape::Map(..) | Shape::Struct(_) => false,
    }
}

/// In the words of pyarrow and DuckDB.
fn describe(kind: &DataType) -> String {
    match kind {
        DataType::Utf8View => "string".to_owned(),
        DataType::Float32 => "float".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::Date32 | DataType::Date64 => "date".to_owned(),
        DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale) => {
            format!("decimal({digits}, {scale})")
        }
        DataType::List(item) => format!("list<{}>", describe(item.data_type())),
        DataType::Map(..) => "map".to_owned(),
        DataType::Struct(_) => "struct".to_owned(),
        _ => kind.to_string().to_lowercase(),
    }
}
