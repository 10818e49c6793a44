//! What a file source was told about its times.

use super::parse::DateOrder;

/// How the times in a source's files are written. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times {
    pub(super) order: Option<DateOrder>,
}

impl Times {
    pub fn set_order(&mut self, order: DateOrder) {
        self.order = Some(order);
    }

    pub fn check(&self) -> Result<(), String> {
        Ok(())
    }
}
