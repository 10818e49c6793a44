//! The programs of `docs/recipes.md`. They share one executable, as seven would take much longer to build.
//!
//! ```sh
//! RECIPE=top_ten cargo run --example recipes
//! ```

use std::process::ExitCode;

/// A recipe's file is a whole program, whose `main` is private.
macro_rules! recipe {
    ($file:literal) => {{
        mod recipe {
            include!($file);
            pub(super) const MAIN: crate::Main = main;
        }
        recipe::MAIN
    }};
}

type Main = fn() -> ExitCode;

const RECIPES: &[(&str, Main)] = &[
    #[cfg(feature = "http")]
    ("alert", recipe!("alert.rs")),
    ("duplicates", recipe!("duplicates.rs")),
    ("enrich", recipe!("enrich.rs")),
    ("top_ten", recipe!("top_ten.rs")),
    ("unpaid", recipe!("unpaid.rs")),
    #[cfg(feature = "kafka")]
    ("history_then_kafka", recipe!("history_then_kafka.rs")),
    #[cfg(all(feature = "parquet", feature = "postgres"))]
    ("postgres_to_parquet", recipe!("postgres_to_parquet.rs")),
];

fn main() -> ExitCode {
    let wanted = std::env::var("RECIPE").unwrap_or_default();
    if let Some((_, run)) = RECIPES.iter().find(|(name, _)| *name == wanted) {
        return run();
    }
    let names = Vec::from_iter(RECIPES.iter().map(|(name, _)| *name)).join(", ");
    eprintln!("error: set RECIPE to one of {names}; docs/recipes.md says which recipes need a cargo feature");
    ExitCode::FAILURE
}
