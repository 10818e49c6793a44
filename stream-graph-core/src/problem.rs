//! What is wrong with a stage's arguments. Builder calls cannot fail, so the first problem waits for the generator.

use crate::GraphErrorKind;

/// A stage, or a part of one, that is still being built.
pub(crate) trait Require: Sized {
    fn problem(&mut self) -> &mut Option<String>;

    /// Notes `problem` unless `holds`. The text ends with the way out.
    fn require(mut self, holds: bool, problem: &str) -> Self {
        if !holds {
            self.problem().get_or_insert_with(|| problem.to_owned());
        }
        self
    }

    /// Refuses an option that was given before.
    fn once(self, option: &'static str, twice: bool) -> Self {
        self.require(!twice, &GraphErrorKind::OptionTwice { option }.to_string())
    }
}
