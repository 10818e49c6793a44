//! A procedural macro has no `$crate`, so these wrappers pass it in. That keeps a renamed dependency working.

/// Writes a job: pipelines from sources to sinks. It evaluates to a [`Job`](crate::Job) that has not started.
///
/// ```
/// use stream_dsl::prelude::*;
///
/// let job = stream_job! {
///     let words = source(text_lines("to be or not to be"))
///         |> flat_map(|line| line.split_whitespace().map(|word| (word.to_owned(), 1u64)));
///
///     words |> key_by(0) |> sum(1).name("totals") |> print();
///     words |> filter(|(word, _)| word.len() > 2) |> print();
/// };
/// job.execute()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// ```text
/// body      = statement (";" statement)* ";"?
/// statement = (attribute* "let" pattern (":" type)? "=")? pipeline
/// pipeline  = head ("|>" stage)*
/// head      = "source" "(" expr ")" option*  |  a Rust expression that is a stream or a sink
/// stage     = name turbofish? "(" arguments ")" option*
/// option    = "." name "(" arguments ")"
/// ```
///
/// A stage or option calls the method of that name, starting from [`DataStream`](crate::DataStream), so a trait of
/// your own can add one. Every statement without `let` ends in a sink. The macro adds these to Rust:
///
/// | Written | Means |
/// |---|---|
/// | `.price`, `.user.id`, `1`, `(.a, .b)` | A field of the record, in `key_by`, `sum`, `min`, `max`, `min_by`, `max_by`, `top`, `lookup`, `watermarks` and measures |
/// | `500ms`, `10s`, `5min`, `2h`, `1d` | A [`Millis`](crate::Millis) |
/// | `flat_map(\|record\| ..)` | The iterator may borrow from the record |
/// | `union(b, c \|> map(f))` | An argument that is a stream may be a pipeline. `union` also takes a `Vec` or an array of streams |
/// | `pipe(\|s\| s \|> map(f))` | So may the body of a closure. Deeper inside Rust code, write `stream! { .. }` |
/// | `words` | A stream's name can be read any number of times, even if it comes from outside the macro |
///
/// # Finer points
///
/// - A duration is a whole number. It works anywhere in an argument, also inside `vec!`, `format!`, `assert!` and their
///   relatives. Any other macro gets its input as written, and so does a string that contains `|>`.
/// - Checkpoints keep field paths, so state is not restored under another key or field.
/// - A `let` takes any attribute but `cfg`.
/// - The macro takes `elements(..)`, `tumbling(..)` and the like to be the prelude's. Call a function of your own that
///   has such a name by a path: `self::elements(..)`.
/// - A `flat_map` iterator may borrow only if the closure is written in the stage itself. If a macro in its body hides
///   a `return`, or rustc asks for type annotations, put the closure in parentheses to have it passed on unchanged.
#[macro_export]
macro_rules! stream_job {
    ($($body:tt)*) => {
        $crate::__private::stream_job!($crate $($body)*)
    };
}

/// Writes a piece of a job, in the language of [`stream_job!`]. It evaluates to its last pipeline.
///
/// Plain Rust can then choose between pieces, repeat them and share them as functions. A statement before the last
/// that ends in a sink travels with the result, and joins every job that uses it.
///
/// The macro clones a stream that it reads by name. Clippy's pedantic lint `needless_pass_by_value` therefore flags a
/// function like this one. Take a `&DataStream<T>`, or allow the lint if the function is for `pipe`.
///
/// ```
/// use stream_dsl::prelude::*;
///
/// fn evens(numbers: DataStream<u32>) -> DataStream<u32> {
///     stream! {
///         numbers |> filter(|n| n % 2 == 1) |> for_each(|n| eprintln!("skipped {n}"));
///         numbers |> filter(|n| n % 2 == 0)
///     }
/// }
///
/// let job = stream_job! { source(sequence(1..=6u32)) |> pipe(evens) |> print() };
/// job.execute()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! stream {
    ($($body:tt)*) => {
        $crate::__private::stream!($crate $($body)*)
    };
}

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct LanguageReference;
