//! Finds a key that an object has twice.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::Error;

/// So many keys are quicker to compare than to hash.
const FEW: usize = 32;

#[derive(Default)]
pub(super) struct SeenKeys<'de> {
    first: Vec<Cow<'de, str>>,
    others: Option<HashSet<Cow<'de, str>>>,
}

impl<'de> SeenKeys<'de> {
    pub fn add<E: Error>(&mut self, key: Cow<'de, str>) -> Result<(), E> {
        if self.first.contains(&key) || self.others.as_ref().is_some_and(|others| others.contains(&key)) {
            // The words that serde has for a struct.
            return Err(E::custom(format_args!("duplicate field `{}`", key.escape_debug())));
        }
        if self.first.len() < FEW {
            self.first.reserve(FEW - self.first.len());
            self.first.push(key);
        } else {
            self.others.get_or_insert_default().insert(key);
        }
        Ok(())
    }
}
