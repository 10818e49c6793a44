//! What `summarize` and `top` compute. Every measure merges, so windows that overlap share their work.

mod basic;
mod builder;
mod debug;
mod measure;
mod numbers;
mod results;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod shared_set;
mod sketches;
mod summary;
mod top;

pub use basic::{CountDistinct, Earliest, Greatest, Latest, Least, Mean, Pick, Sum};
pub use builder::Measures;
pub use measure::Measure;
pub use numbers::Measurable;
pub(crate) use numbers::Total;
pub use results::{Fills, Flatten};
pub use sketches::{ApproxDistinct, Quantile};
pub use summary::{Emptiness, Filled, Summarizer, Summary, Unfilled, final_summary, rolling_summary};
pub use top::{rolling_top, top};
