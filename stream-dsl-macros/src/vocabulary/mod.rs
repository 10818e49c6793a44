//! The names that the macro knows. The list is open: any other name is called as it is written.

mod connectors;
mod row;
mod suggestions;
mod table;

pub use connectors::{BuiltInSource, DESTINATION_SETTINGS, SINK_SETTINGS, SOURCE_SETTINGS, built_in_source};
pub use row::{FieldAccess, Role, Row, Takes};
pub use suggestions::{Suggestion, suggestion};
pub use table::MEASURES;

pub fn row(name: &str) -> Option<&'static Row> {
    table::ROWS.iter().find(|row| row.name == name)
}

pub fn role(name: &str) -> Option<Role> {
    row(name).map(|row| row.role)
}
