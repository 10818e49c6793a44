//! What the catalog says of a table, and whether a record fits it.

mod catalog;
mod fit;
mod kind;

pub(crate) use catalog::{Column, Table};
pub(crate) use fit::{Direction, no_column_for};
pub(crate) use kind::Kind;
